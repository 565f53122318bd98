#pragma once

#include <sharded/core/error.hpp>

#include <atomic>
#include <mutex>
#include <string>
#include <utility>

namespace sharded::detail {

/// Whether a link to other processes has broken. Its tasks then end without their messages, so all
/// that was computed from those is wrong. Any thread may make any call.
class link_health {
 public:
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

  /// Throws `backend_failure` if it has failed.
  void check() const {
    if (has_failed_) {
      throw error(error_code::backend_failure, message_);
    }
  }

 private:
  std::once_flag once_;
  std::string message_;
  std::atomic<bool> has_failed_ = false;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace sharded::detail
