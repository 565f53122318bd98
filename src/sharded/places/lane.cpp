#include <sharded/places/lane.hpp>

#include <algorithm>
#include <bit>
#include <utility>

namespace sharded::detail {

lane::lane(std::shared_ptr<backend> engine, std::shared_ptr<stream_handle> stream,
           std::optional<std::size_t> place, ownership owner)
    : backend_(std::move(engine)),
      stream_(std::move(stream)),
      end_(backend_->make_event(*stream_, event_timing::off)),
      place_(place),
      owner_(owner) {}

std::shared_ptr<lane> lane::make_recorded() const {
  return std::make_shared<lane>(backend_, stream_, place_, ownership::recorded);
}

void lane::seal() {
  if (borrowed()) {
    static_cast<void>(end());
  }
}

event_handle& lane::end() {
  if (recorded_ != ticks_) {
    if (owner_ != ownership::recorded && !capture().idle()) {
      fail_capture(capture_error_kind::refused, "wait",
                   "a call outside the capture would have to wait for a stream that is capturing; "
                   "make the call before the capture begins, or after it ends");
    }
    backend_->record(*end_, *stream_);
    recorded_ = ticks_;
  }
  return *end_;
}

void lane::poll() {
  if (owner_ == ownership::recorded || (!borrowed() && !capture().idle())) {
    return;
  }
  if (finished_ < ticks_ && backend_->settled(borrowed() ? *end_ : end())) {
    finished_ = recorded_;
  }
}

void lane::follow(const std::shared_ptr<lane>& earlier, std::uint64_t tick) {
  if (earlier.get() == this || earlier->has_finished(tick)) {
    return;
  }
  auto known = followed_.find(earlier);
  if (known == followed_.end()) {
    if (std::has_single_bit(followed_.size())) {
      std::erase_if(followed_, [](const auto& entry) { return entry.first.expired(); });
    }
    known = followed_.emplace(earlier, 0).first;
  }
  if (known->second < tick) {
    // An older record that covers the tick is the tighter wait.
    backend_->wait(*stream_, earlier->recorded_ >= tick ? *earlier->end_ : earlier->end());
    known->second = earlier->recorded_;
    ++ticks_;  // Whoever follows this lane's last call must get the wait too.
  }
}

void lane::owe(std::shared_ptr<lane> earlier, std::uint64_t tick) noexcept {
  owed_ = std::move(earlier);
  owed_tick_ = tick;
}

void lane::pass_on_debt(lane& later) const {
  if (owed_) {
    later.follow(owed_, owed_tick_);
  }
}

void lane::catch_up() {
  pass_on_debt(*this);
  owed_.reset();
}

void lane::synchronize() {
  const std::uint64_t reached = ticks_;
  backend_->synchronize(*stream_);
  // Two threads may store out of order. The smaller tick is still true, and costs only a wait.
  finished_ = reached;
}

void add_once(lane_list& lanes, const std::shared_ptr<lane>& next) {
  if (std::ranges::find(lanes, next) == lanes.end()) {
    lanes.push_back(next);
  }
}

}  // namespace sharded::detail
