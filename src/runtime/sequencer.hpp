#pragma once

#include <sharded/detail/runtime/segment.hpp>

#include "runtime/capture.hpp"
#include "runtime/stream_state.hpp"

#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>

namespace sharded::detail {

class group_state;

enum class capturable : std::uint8_t { no, yes };

/// The streams that a call touches. A list may name one more than once.
struct call_streams {
  /// They take its work, hold its operands, or are waited for. All are capturing or none is.
  stream_list used{};
  /// They only wait, which brings an idle one into a capture.
  stream_list waiting{};
  capturable can_capture = capturable::yes;
};

/// One call's way to the streams and histories of a group, whose lock it holds. It asks each stream
/// whether it is capturing, and then gives out either the eager ones or those of the capture.
class sequencer {
 public:
  /// Throws `capture_error`, having enqueued nothing, if the call cannot be wholly inside the
  /// group's capture or wholly outside every capture.
  sequencer(group_state& group, std::string_view call, const call_streams& streams);

  /// Null for an eager call.
  [[nodiscard]] recording* capture() const noexcept { return recording_; }

  [[nodiscard]] const std::shared_ptr<stream_state>& on(
      const std::shared_ptr<stream_state>& real) const {
    return recording_ != nullptr ? recording_->view(real) : real;
  }
  /// The calls on a segment that this one uses in this mode.
  [[nodiscard]] history& uses(segment& memory, access_mode mode) const {
    return recording_ != nullptr ? recording_->uses(memory, mode) : memory.eager_history();
  }
  /// The call was given this container, if it is not null.
  void names(const identity* container) const {
    if (recording_ != nullptr && container != nullptr) {
      recording_->watch(*container);
    }
  }
  /// Counts everything now on the segment's stream as a write of it.
  void claim(segment& memory) const {
    uses(memory, access_mode::write).claim(on(memory.home_state()));
  }

 private:
  std::unique_lock<group_mutex> lock_;
  recording* recording_;
};

/// Refuses a call because a graph is being captured.
[[noreturn]] void refuse_capture(std::string_view call, std::string_view remedy);
[[noreturn]] void refuse_other_thread(std::string_view call);

}  // namespace sharded::detail
