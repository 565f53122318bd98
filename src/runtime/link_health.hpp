#pragma once

#include <sharded/detail/core/checks.hpp>

#include <atomic>
#include <chrono>
#include <mutex>
#include <string>
#include <utility>

namespace sharded::detail {

/// Whether a link to other processes has broken. Its tasks then end without their messages, so all
/// that was computed from those is wrong. Any thread may make any call.
class link_health {
 public:
  explicit link_health(std::chrono::duration<double> timeout) noexcept : timeout_(timeout) {}

  [[nodiscard]] bool has_failed() const noexcept { return has_failed_; }
  [[nodiscard]] bool is_closed() const noexcept { return is_closed_; }
  /// No more work will be given to it.
  void close() noexcept { is_closed_ = true; }

  /// The first message stays.
  void fail(std::string message) {
    std::call_once(once_, [&] {
      message_ = std::move(message);
      has_failed_ = true;
    });
  }

  /// It fails if a wait for another process has lasted past the timeout.
  void note_wait(std::chrono::duration<double> waited) {
    if (waited > timeout_) {
      fail(concat("NCCL: another process has not answered for ", timeout_.count(),
                  " seconds; it has ended or failed, or the timeout is too short"));
    }
  }

  /// Throws `backend_failure` if it has failed.
  void check() const {
    if (has_failed_) {
      throw error(error_code::backend_failure, message_);
    }
  }

 private:
  std::chrono::duration<double> timeout_;
  std::once_flag once_;
  std::string message_;
  std::atomic<bool> has_failed_ = false;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace sharded::detail
