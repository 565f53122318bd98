#include "runtime/sequencer.hpp"

#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"

#include <algorithm>
#include <thread>

namespace sharded::detail {
namespace {

bool all_idle(const stream_list& streams) {
  return std::ranges::all_of(streams, [](const std::shared_ptr<stream_state>& next) {
    return next->owner() == stream_state::ownership::aside || next->capture().idle();
  });
}

/// What the streams of a call say.
struct stream_analysis {
  std::shared_ptr<stream_state> capturing{};  ///< One that is, if any.
  std::uint64_t id = 0;
  stream_list idle_used{};
  stream_list idle_waiting{};

  void ask(const stream_list& streams, stream_list& idle, std::string_view call) {
    for (const std::shared_ptr<stream_state>& next : streams) {
      if (next->owner() == stream_state::ownership::aside) {
        continue;
      }
      const capture_state state = next->capture();
      if (state.idle()) {
        idle.push_back(next);
        continue;
      }
      if (state.status == capture_status::implicit) {
        refuse_legacy_stream(call);
      }
      if (state.status == capture_status::invalidated) {
        fail_in_backend(capture_error_kind::invalidated, call);
      }
      if (id != 0 && id != state.id) {
        fail_capture(capture_error_kind::refused, call,
                     "two graphs are being captured, and a group takes part in one at a time; end "
                     "one of the captures first");
      }
      id = state.id;
      capturing = next;
    }
  }

  [[noreturn]] static void refuse_legacy_stream(std::string_view call) {
    fail_capture(capture_error_kind::refused, call,
                 "CUDA's legacy default stream cannot be used during a capture; use a stream of "
                 "your own");
  }

  /// `capture` brings in the streams that its group knows. Nothing else is brought in unasked.
  void check_idle(const recording* active, std::string_view call) const {
    const bool joins = active != nullptr && active->owner() == capture_owner::library;
    for (const std::shared_ptr<stream_state>& next : idle_used) {
      if (!joins || next->owner() == stream_state::ownership::passing) {
        fail_capture(
            capture_error_kind::refused, call,
            "a graph is being captured, and a stream that this call uses is not part of "
            "it; bring the stream in with fork_from, or make the call outside the capture");
      }
    }
    for (const stream_list* streams : {&idle_used, &idle_waiting}) {
      for (const std::shared_ptr<stream_state>& next : *streams) {
        if (!next->handle().can_capture()) {
          refuse_legacy_stream(call);
        }
      }
    }
  }
};

}  // namespace

void refuse_capture(std::string_view call, std::string_view remedy) {
  fail_capture(capture_error_kind::refused, call,
               "a graph is being captured, and this call cannot be part of it; ", remedy);
}

void refuse_other_thread(std::string_view call) {
  fail_capture(capture_error_kind::refused, call,
               "another thread is capturing a graph on this group; wait until it has finished, or "
               "give each thread a group of its own");
}

sequencer::sequencer(group_state& group, std::string_view call, const call_streams& streams)
    : lock_(group.lock()), recording_(group.captures().current()) {
  if (recording_ == nullptr && all_idle(streams.used) && all_idle(streams.waiting)) {
    for (const stream_list* all : {&streams.used, &streams.waiting}) {
      for (const std::shared_ptr<stream_state>& next : *all) {
        next->catch_up();
      }
    }
    return;
  }
  const bool may_record = streams.can_capture == capturable::yes &&
                          (recording_ != nullptr || !group.captures().in_eager_call());
  if (recording_ == nullptr && may_record) {
    group.captures().await_other_threads();
    recording_ = group.captures().current();
  }
  if (recording_ != nullptr && recording_->thread() != std::this_thread::get_id()) {
    refuse_other_thread(call);
  }
  stream_analysis found{.id = recording_ != nullptr ? recording_->id() : 0};
  found.ask(streams.used, found.idle_used, call);
  found.ask(streams.waiting, found.idle_waiting, call);
  // With no id, another thread has ended its capture since the streams were first asked.
  if (found.id == 0 || !may_record) {
    refuse_capture(call, eager_scope::usual_remedy);
  }
  found.check_idle(recording_, call);
  if (recording_ == nullptr) {
    recording_ = &group.captures().discover(found.capturing, found.id);
  }
  for (const std::shared_ptr<stream_state>& next : found.idle_used) {
    recording_->join(next);
  }
  for (const std::shared_ptr<stream_state>& next : found.idle_waiting) {
    recording_->admit(next);
  }
  for (const stream_list* all : {&streams.used, &streams.waiting}) {
    for (const std::shared_ptr<stream_state>& next : *all) {
      if (next->owner() != stream_state::ownership::aside) {
        static_cast<void>(recording_->view(next));
      }
    }
  }
}

}  // namespace sharded::detail
