#pragma once

#include <sharded/core/fail.hpp>
#include <sharded/seam/capture_error.hpp>

#include <cstdint>
#include <string_view>

namespace sharded::detail {

enum class capture_status : std::uint8_t {
  none,
  active,
  invalidated,
  implicit,  ///< Of CUDA's legacy stream, while a stream that it would wait for is capturing.
};

/// What a stream says when it is asked.
struct capture_state {
  capture_status status = capture_status::none;
  std::uint64_t id = 0;  ///< Of the capture, and zero unless that is active.

  [[nodiscard]] bool idle() const noexcept { return status == capture_status::none; }
};

/// Throws `capture_error` with the message "call: parts".
template <class... Parts>
[[noreturn]] void fail_capture(capture_error_kind kind, std::string_view call,
                               const Parts&... parts) {
  throw capture_error(kind, concat(call, ": ", parts...));
}

/// The same for a fault that a backend finds, in the words that all backends use.
[[noreturn]] void fail_in_backend(capture_error_kind kind, std::string_view call);

/// A backend makes its calls in relaxed mode, so that they cannot invalidate a capture on an
/// unrelated stream. While one of these lives, its thread's calls are made as plain CUDA calls
/// would be. That is how the two backends' rules for the modes are compared.
class unrelaxed_scope {
 public:
  unrelaxed_scope() noexcept;
  unrelaxed_scope(const unrelaxed_scope&) = delete;
  unrelaxed_scope& operator=(const unrelaxed_scope&) = delete;
  ~unrelaxed_scope();

  [[nodiscard]] static bool on_this_thread() noexcept;
};

}  // namespace sharded::detail
