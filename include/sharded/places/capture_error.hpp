#pragma once

#include <sharded/core/error.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace sharded {

/// What went wrong with a capture or a graph.
enum class capture_error_kind : std::uint8_t {
  refused,      ///< The library turned the call down before it did anything. A capture stays valid.
  stale,        ///< The graph was recorded before a container of it was changed or replaced.
  not_rearmed,  ///< Memory that the graph allocated in its last launch has not been freed.
  wrong_state,  ///< A capture was begun on a capturing stream, or ended on an idle one.
  not_of_graph,  ///< Memory that no graph allocated was freed on a capturing stream.

  // These come from CUDA or from its model in the simulator, and the capture is lost.
  forbidden_call,  ///< A call that a capture forbids was made, such as a wait for its stream.
  invalidated,     ///< An earlier call had invalidated the capture.
  merged,          ///< A stream waited for an event of another capture.
  unmatched,       ///< The capture was ended on a stream other than the one that began it.
  unjoined,        ///< Work on a forked stream was never joined back.
  isolation,       ///< A capturing stream waited for an event from outside the capture.
  captured_event,  ///< The host asked about an event that was recorded in a capture.
  wrong_thread,    ///< The capture was ended by another thread, and its mode is not relaxed.
};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(capture_error_kind kind) noexcept;

/// An error with `error_code::capture`.
class capture_error : public error {
 public:
  capture_error(capture_error_kind kind, const std::string& message)
      : error(error_code::capture, message), kind_(kind) {}

  [[nodiscard]] capture_error_kind kind() const noexcept { return kind_; }

 private:
  capture_error_kind kind_;
};

/// Whose unsafe CUDA calls, such as `cudaMalloc`, invalidate a capture. The library's never do.
enum class capture_mode : std::uint8_t {
  global,       ///< Those of any thread.
  this_thread,  ///< Those of the thread that began it.
  relaxed,      ///< Nobody's.
};

}  // namespace sharded
