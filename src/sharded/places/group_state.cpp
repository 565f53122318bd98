#include <sharded/core/fail.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/sequencer.hpp>

#include <algorithm>
#include <bit>
#include <functional>
#include <iterator>
#include <thread>

namespace sharded::detail {
namespace {

bool is_capturing(const std::shared_ptr<lane>& asked) {
  return !asked->capture().idle();
}

}  // namespace

group_state::group_state(std::unique_ptr<backend> engine)
    : backend_(std::move(engine)), memory_(*backend_) {}

void group_state::check_place(std::string_view call, std::size_t place) const {
  if (place >= size()) {
    refuse(call, "there is no place ", place, "; the group has ", size(), ", numbered from 0");
  }
}

std::shared_ptr<lane> group_state::make_lane(std::size_t place, std::string_view name,
                                             lane::ownership owner) {
  return std::make_shared<lane>(backend_, backend_->make_stream(place, name), place, owner);
}

stream group_state::pooled(std::size_t place, std::size_t color) {
  const auto held = lock();
  auto found = pool_.find({place, color});
  if (found == pool_.end()) {
    const std::shared_ptr<lane> made = make_lane(place, concat("color ", color));
    if (const auto first = pool_.find({place, 0}); first != pool_.end()) {
      inherit_forks(made, first->second);
    }
    found = pool_.emplace(std::pair(place, color), made).first;
  }
  return stream_access::make(shared_from_this(), found->second);
}

void group_state::inherit_forks(const std::shared_ptr<lane>& made,
                                const std::shared_ptr<lane>& first) {
  if (fork_count_ != 0) {
    made->owe(first, first->tick());
    if (first->capture().idle()) {
      made->catch_up();
    }
  }
  if (recording* const active = captures_.current(); active != nullptr && active->has_pool()) {
    active->view(made)->follow(active->view(first));
  }
}

lane_list group_state::pool() const {
  lane_list lanes;
  lanes.reserve(pool_.size());
  for (const auto& [key, member] : pool_) {
    lanes.push_back(member);
  }
  return lanes;
}

void group_state::make_first_colors() {
  for (std::size_t place = 0; place < size(); ++place) {
    static_cast<void>(pooled(place, 0));
  }
}

stream group_state::aside(std::size_t place) {
  const auto held = lock();
  auto found = asides_.find(place);
  if (found == asides_.end()) {
    found = asides_.emplace(place, make_lane(place, "aside", lane::ownership::aside)).first;
  }
  return stream_access::make(shared_from_this(), found->second);
}

stream group_state::make_stream(std::size_t place, std::string_view name) {
  const std::shared_ptr<lane> made = make_lane(place, name);
  const auto held = lock();
  if (recording* const active = captures_.current();
      active != nullptr && active->owner() == capture_owner::library &&
      active->thread() == std::this_thread::get_id()) {
    active->join(made);
  }
  return remember(made);
}

stream group_state::borrow(native_stream foreign, std::size_t place) {
  return remember(std::make_shared<lane>(backend_, backend_->borrow_stream(foreign, place), place,
                                         lane::ownership::borrowed));
}

std::shared_ptr<lane> group_state::wrap(native_stream foreign, std::optional<std::size_t> place) {
  return std::make_shared<lane>(backend_, backend_->borrow_stream(foreign, place), place,
                                lane::ownership::passing);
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
    const bool idle = extra->use_count() == 1 && (member.borrowed() || member.capture().idle()) &&
                      backend_->finished(member.borrowed() ? member.last_record() : member.end());
    extra = idle ? extras_.erase(extra) : extra + 1;
  }
}

void group_state::refuse_if_capturing(std::string_view call, std::string_view remedy) {
  const auto held = lock();
  if (captures_.current() != nullptr || std::ranges::any_of(pool_, [](const auto& entry) {
        return !entry.second->capture().idle();
      })) {
    refuse_capture(call, remedy);
  }
}

void group_state::join_streams(recording& capture) {
  make_first_colors();
  for (const auto& [key, member] : pool_) {
    capture.join(member);
  }
  capture.take_pool();
  for (const std::shared_ptr<lane>& extra : extras_) {
    // A borrowed stream may be gone, and joins when a call uses it.
    if (!extra->borrowed() && extra.use_count() > 1 && extra->capture().idle()) {
      capture.join(extra);
    }
  }
}

void group_state::join_exposed_streams(recording& capture) {
  lane_list lanes = pool();
  std::ranges::copy_if(extras_, std::back_inserter(lanes), [](const std::shared_ptr<lane>& extra) {
    return !extra->borrowed() && extra.use_count() > 1;
  });
  for (const std::shared_ptr<lane>& member : lanes) {
    if (member->exposed_here() && member->capture().idle()) {
      capture.join(member);
    }
  }
}

void group_state::fork_from(const std::shared_ptr<lane>& source) {
  const auto held = lock();
  make_first_colors();
  const sequencer order(*this, "fork_from", {.used = {source}, .waiting = pool()});
  const std::uint64_t tick = order.on(source)->tick();
  for (const auto& [key, member] : pool_) {
    order.on(member)->follow(order.on(source), tick);
  }
  if (order.capture() != nullptr) {
    order.capture()->take_pool();
  } else {
    ++fork_count_;
  }
}

void group_state::join_into(const std::shared_ptr<lane>& target) {
  const auto held = lock();
  lane_list sources = pool();
  if (captures_.current() != nullptr && std::ranges::any_of(sources, is_capturing)) {
    // The caller may have forked only some containers.
    std::erase_if(sources, std::not_fn(is_capturing));
  }
  const sequencer order(*this, "join_into", {.used = sources, .waiting = {target}});
  for (const std::shared_ptr<lane>& member : sources) {
    order.on(target)->follow(order.on(member));
  }
}

void group_state::sync() {
  call_lanes own{.can_capture = capturable::no};
  lane_list borrowed;
  std::optional<eager_scope> scope;
  {
    const auto held = lock();
    static_cast<void>(captures_.current());  // What it releases may use a new lane.
    own.used = pool();
    for (const std::shared_ptr<lane>& extra : extras_) {
      (extra->borrowed() ? borrowed : own.used).push_back(extra);
    }
    for (const auto& [place, member] : asides_) {
      own.used.push_back(member);
    }
    const sequencer order(*this, "sync", own);
    scope.emplace(*this, "sync", eager_scope::checked());
  }
  for (const std::shared_ptr<lane>& member : own.used) {
    member->synchronize();
  }
  for (const std::shared_ptr<lane>& member : borrowed) {
    // Its owner may have destroyed it, so wait for its event instead.
    backend_->synchronize(member->last_record());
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
