#include <sharded/core/fail.hpp>
#include <sharded/places/group_state.hpp>

#include <bit>

namespace sharded::detail {

group_state::group_state(std::unique_ptr<backend> engine)
    : backend_(std::move(engine)), memory_(*backend_) {}

void group_state::check_place(std::string_view call, std::size_t place) const {
  if (place >= size()) {
    refuse(call, "there is no place ", place, "; the group has ", size(), ", numbered from 0");
  }
}

std::shared_ptr<lane> group_state::make_lane(std::size_t place, std::string_view name) {
  return std::make_shared<lane>(backend_, backend_->make_stream(place, name), place,
                                lane::ownership::owned);
}

stream group_state::pooled(std::size_t place, std::size_t color) {
  const auto held = lock();
  auto found = pool_.find({place, color});
  if (found == pool_.end()) {
    const std::shared_ptr<lane> made = make_lane(place, concat("color ", color));
    // A fork covers the whole pool, also the streams that nobody had asked for yet.
    if (fork_count_ != 0) {
      made->follow(pool_.at({place, 0}));
    }
    found = pool_.emplace(std::pair(place, color), made).first;
  }
  return stream_access::make(shared_from_this(), found->second);
}

stream group_state::make_stream(std::size_t place, std::string_view name) {
  return remember(make_lane(place, name));
}

stream group_state::borrow(native_stream foreign, std::size_t place) {
  return remember(wrap(foreign, place));
}

std::shared_ptr<lane> group_state::wrap(native_stream foreign, std::optional<std::size_t> place) {
  return std::make_shared<lane>(backend_, backend_->borrow_stream(foreign, place), place,
                                lane::ownership::borrowed);
}

stream group_state::remember(std::shared_ptr<lane> extra) {
  const auto held = lock();
  if (std::has_single_bit(extras_.size())) {
    forget_idle_extras();
  }
  extras_.push_back(extra);
  return stream_access::make(shared_from_this(), std::move(extra));
}

void group_state::forget_idle_extras() {
  for (auto extra = extras_.begin(); extra != extras_.end();) {
    lane& member = **extra;
    const bool idle = extra->use_count() == 1 &&
                      backend_->finished(member.borrowed() ? member.last_record() : member.end());
    extra = idle ? extras_.erase(extra) : extra + 1;
  }
}

void group_state::fork_from(const std::shared_ptr<lane>& source) {
  const auto held = lock();
  for (std::size_t place = 0; place < size(); ++place) {
    static_cast<void>(pooled(place, 0));
  }
  const std::uint64_t tick = source->tick();
  for (const auto& [key, member] : pool_) {
    member->follow(source, tick);
  }
  ++fork_count_;
}

void group_state::join_into(lane& target) {
  const auto held = lock();
  for (const auto& [key, member] : pool_) {
    target.follow(member);
  }
}

void group_state::sync() {
  std::vector<std::shared_ptr<lane>> lanes;
  {
    const auto held = lock();
    for (const auto& [key, member] : pool_) {
      lanes.push_back(member);
    }
    lanes.insert(lanes.end(), extras_.begin(), extras_.end());
  }
  for (const std::shared_ptr<lane>& member : lanes) {
    if (member->borrowed()) {
      // Its owner may have destroyed it, so wait for its event instead.
      backend_->synchronize(member->last_record());
    } else {
      member->synchronize();
    }
  }
  backend_->synchronize_polled();  // Covers the lanes that were forgotten as idle.
  memory_.reclaim();
}

void group_state::defer(const std::exception_ptr& failure) noexcept {
  const auto held = lock();
  if (!deferred_) {
    deferred_ = failure;
  }
}

void group_state::throw_pending() {
  backend_->throw_pending();
  const auto held = lock();
  if (deferred_) {
    std::rethrow_exception(std::exchange(deferred_, nullptr));
  }
}

}  // namespace sharded::detail
