#include "runtime/capture.hpp"

#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

#include <algorithm>
#include <utility>

namespace sharded::detail {

recording::recording(capture_owner owner, std::uint64_t id,
                     const std::shared_ptr<stream_state>& anchor)
    : owner_(owner), id_(id), anchor_(anchor->make_recorded()) {}

recording::~recording() {
  for (const std::shared_ptr<stream_state>& real : streams_) {
    real->leave_recording();
  }
}

const std::shared_ptr<stream_state>& recording::view(const std::shared_ptr<stream_state>& real) {
  auto found = views_.find(real);
  if (found == views_.end()) {
    found = views_.emplace(real, real->make_recorded()).first;
    streams_.push_back(real);
    real->enter_recording();
  }
  return found->second;
}

void recording::admit(const std::shared_ptr<stream_state>& real) {
  // A launch then follows whatever the caller has put on the stream so far.
  real->tick();
  real->seal();
  static_cast<void>(view(real));
}

void recording::join(const std::shared_ptr<stream_state>& real) {
  admit(real);
  view(real)->follow(anchor_);
}

void recording::gather() {
  for (const std::shared_ptr<stream_state>& real : streams_) {
    if (real->capture().id == id_) {
      anchor_->follow(view(real));
    }
  }
}

history& recording::uses(segment& memory, access_mode mode) {
  auto found = segments_.find(&memory);
  if (found == segments_.end()) {
    const recorded_use use{
        .memory = &memory,
        .mode = mode,
        .owner = owner_ == capture_owner::library ? memory.owner().shared_from_this() : nullptr,
        .revision = memory.owner().revision()};
    found = segments_.emplace(&memory, tracked{.use = use, .nodes = {}}).first;
    first_used_.push_back(&found->second);
    if (owner_ == capture_owner::caller) {
      memory.owner().lend();
    }
  }
  if (mode != access_mode::read) {
    found->second.use.mode = mode;
  }
  return found->second.nodes;
}

void recording::watch(const identity& container) {
  if (!containers_.contains(container.key())) {
    containers_.emplace(container.key(), container.watch());
  }
}

graph_footprint recording::footprint() const {
  graph_footprint all{
      .uses = {}, .containers = {}, .streams = {streams_.begin(), streams_.end()}, .kept = kept_};
  for (const tracked* used : first_used_) {
    all.uses.push_back(used->use);
  }
  for (const auto& [key, container] : containers_) {
    all.containers.emplace_back(container).excuse_views();
  }
  return all;
}

const std::shared_ptr<stream_state>& capture_tracker::anchor() {
  if (!anchor_) {
    anchor_ = group_->make_state(0, "capture", stream_state::ownership::aside);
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
  group_->backend().graphs().begin_capture(anchor()->handle(), capture_mode::this_thread);
  try {
    recording_ =
        std::make_unique<recording>(capture_owner::library, anchor_->capture().id, anchor_);
  } catch (...) {
    quietly(
        [this] { static_cast<void>(group_->backend().graphs().end_capture(anchor_->handle())); });
    throw;
  }
  return *recording_;
}

std::unique_ptr<graph_handle> capture_tracker::end() {
  // If the streams cannot be joined, the end fails too and says why.
  quietly([this] { recording_->gather(); });
  return group_->backend().graphs().end_capture(anchor_->handle());
}

recording& capture_tracker::discover(const std::shared_ptr<stream_state>& capturing,
                                     std::uint64_t id) {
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

eager_scope::eager_scope(group_state& group, std::string_view call, std::string_view remedy) {
  enter(group, call, remedy);
}

eager_scope::eager_scope(group_state& group, std::string_view call, blocking mode) {
  if (mode == blocking::yes) {
    enter(group, call, "pass blocking::no");
  }
}

eager_scope::eager_scope(group_state& group, std::string_view call, checked /*tag*/)
    : group_(&group) {
  group.captures().enter_eager_call(call);
}

void eager_scope::enter(group_state& group, std::string_view call, std::string_view remedy) {
  const auto lock = group.lock();
  group.captures().give_way();
  if (!group.captures().in_eager_call() || group.captures().current() != nullptr) {
    group.refuse_if_capturing(call, remedy);
    if (group.backend().graphs().probe_legacy_stream()) {
      fail_capture(capture_error_kind::refused, call,
                   "a blocking CUDA stream of this device is capturing a graph, and this call "
                   "cannot be captured; ",
                   remedy);
    }
  }
  group.captures().enter_eager_call(call);
  group_ = &group;
}

eager_scope::~eager_scope() {
  if (group_ != nullptr) {
    const auto lock = group_->lock();
    group_->captures().leave_eager_call();
  }
}

}  // namespace sharded::detail
