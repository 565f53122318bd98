#include <sharded/places/capture_tracker.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/quietly.hpp>
#include <sharded/places/sequencer.hpp>

#include <algorithm>
#include <utility>

namespace sharded::detail {

const std::shared_ptr<lane>& capture_tracker::anchor() {
  if (!anchor_) {
    anchor_ = group_->make_lane(0, "capture", lane::ownership::aside);
  }
  return anchor_;
}

recording* capture_tracker::current() {
  if (recording_ && recording_->owner() == capture_owner::caller && anchor_->capture().idle()) {
    forget();
  } else if (!recording_ && !held_.empty()) {
    release_held();
  }
  return recording_.get();
}

void capture_tracker::await_other_threads() {
  ++waiting_captures_;
  mutex_->wait_until([this] {
    return std::ranges::count(eager_threads_, std::this_thread::get_id()) ==
           std::ssize(eager_threads_);
  });
  --waiting_captures_;
}

void capture_tracker::await_turn() {
  awaiting_turn_.push_back(std::this_thread::get_id());
  // A thread that waits here touches no stream, even if it is inside an eager call.
  mutex_->wait_until([this] {
    return std::ranges::all_of(eager_threads_, [this](std::thread::id busy) {
      return std::ranges::count(awaiting_turn_, busy) != 0;
    });
  });
  std::erase(awaiting_turn_, std::this_thread::get_id());
  mutex_->notify();
}

void capture_tracker::give_way() {
  // The limit is for a call that is in progress and itself waits for this thread.
  constexpr std::chrono::seconds longest(1);
  mutex_->give_way(longest, [this] { return awaiting_turn_.empty() || in_eager_call(); });
}

recording& capture_tracker::begin() {
  group_->refuse_if_capturing("capture", "captures do not nest, so end that one first");
  // Relaxed would let the body's own cudaMalloc pass unrecorded, and global would let other threads
  // break the capture.
  group_->engine().begin_capture(anchor()->handle(), capture_mode::this_thread);
  try {
    recording_ =
        std::make_unique<recording>(capture_owner::library, anchor_->capture().id, anchor_);
  } catch (...) {
    quietly([this] { static_cast<void>(group_->engine().end_capture(anchor_->handle())); });
    throw;
  }
  return *recording_;
}

std::unique_ptr<graph_handle> capture_tracker::end() {
  // If the streams cannot be joined, the end fails too and says why.
  quietly([this] { recording_->gather(); });
  return group_->engine().end_capture(anchor_->handle());
}

recording& capture_tracker::discover(const std::shared_ptr<lane>& capturing, std::uint64_t id) {
  auto found = std::make_unique<recording>(capture_owner::caller, id, anchor());
  found->anchor().follow(found->view(capturing));
  recording_ = std::move(found);
  return *recording_;
}

void capture_tracker::forget() {
  const release_time before = std::exchange(time_, release_time::late);
  recording_.reset();
  time_ = before;
  release_held();
}

void capture_tracker::release(const release_action& action) {
  try {
    action(time_);
  } catch (const capture_error&) {
    held_.push_back(action);
  } catch (...) {
    group_->defer(std::current_exception());
  }
}

void capture_tracker::release_held() {
  if (time_ == release_time::late) {
    return;  // It is one of them that asks.
  }
  time_ = release_time::late;
  for (const release_action& action : std::exchange(held_, {})) {
    release(action);
  }
  time_ = release_time::at_once;
}

void capture_tracker::enter_eager_call(std::string_view call) {
  if (waiting_captures_ != 0 && !in_eager_call()) {
    refuse_other_thread(call);
  }
  eager_threads_.push_back(std::this_thread::get_id());
}

void capture_tracker::leave_eager_call() noexcept {
  eager_threads_.erase(std::ranges::find(eager_threads_, std::this_thread::get_id()));
  if (waiting_captures_ != 0 || !awaiting_turn_.empty()) {
    mutex_->notify();
  }
}

bool capture_tracker::in_eager_call() const noexcept {
  return std::ranges::find(eager_threads_, std::this_thread::get_id()) != eager_threads_.end();
}

}  // namespace sharded::detail
