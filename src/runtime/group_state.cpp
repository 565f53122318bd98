#include "runtime/group_state.hpp"

#include <sharded/detail/core/checks.hpp>

#include "runtime/capture.hpp"
#include "runtime/sequencer.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <iterator>
#include <thread>

namespace sharded::detail {
namespace {

bool is_capturing(const std::shared_ptr<stream_state>& asked) {
  return !asked->capture().idle();
}

}  // namespace

group_state::group_state(std::unique_ptr<detail::backend> runner)
    : backend_(std::move(runner)), memory_(*backend_) {}

void group_state::check_place(std::string_view call, std::size_t place) const {
  if (place >= size()) {
    refuse(call, "there is no place ", place, "; the group has ", size(), ", numbered from 0");
  }
}

std::shared_ptr<stream_state> group_state::make_state(std::size_t place, std::string_view name,
                                                      stream_state::ownership owner) {
  return std::make_shared<stream_state>(backend_, backend_->make_stream(place, name), place, owner);
}

stream group_state::pooled(std::size_t place, std::size_t color) {
  const auto held = lock();
  auto found = pool_.find({place, color});
  if (found == pool_.end()) {
    const std::shared_ptr<stream_state> made = make_state(place, concat("color ", color));
    if (const auto first = pool_.find({place, 0}); first != pool_.end()) {
      inherit_forks(made, first->second);
    }
    found = pool_.emplace(std::pair(place, color), made).first;
  }
  return internals::make<stream>(shared_from_this(), found->second);
}

void group_state::inherit_forks(const std::shared_ptr<stream_state>& made,
                                const std::shared_ptr<stream_state>& first) {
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

stream_list group_state::pool() const {
  stream_list streams;
  streams.reserve(pool_.size());
  for (const auto& [key, member] : pool_) {
    streams.push_back(member);
  }
  return streams;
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
    found =
        asides_.emplace(place, make_state(place, "aside", stream_state::ownership::aside)).first;
  }
  return internals::make<stream>(shared_from_this(), found->second);
}

stream group_state::make_stream(std::size_t place, std::string_view name) {
  // First, as another thread may have the place's green context current under this lock.
  const auto held = lock();
  const std::shared_ptr<stream_state> made = make_state(place, name);
  if (recording* const active = captures_.current();
      active != nullptr && active->owner() == capture_owner::library &&
      active->thread() == std::this_thread::get_id()) {
    active->join(made);
  }
  return remember(made);
}

stream group_state::borrow(native_stream foreign, std::size_t place) {
  return remember(std::make_shared<stream_state>(backend_, backend_->borrow_stream(foreign, place),
                                                 place, stream_state::ownership::borrowed));
}

std::shared_ptr<stream_state> group_state::wrap(native_stream foreign,
                                                std::optional<std::size_t> place) {
  return std::make_shared<stream_state>(backend_, backend_->borrow_stream(foreign, place), place,
                                        stream_state::ownership::passing);
}

stream group_state::remember(std::shared_ptr<stream_state> extra) {
  const auto held = lock();
  if (std::has_single_bit(extras_.size())) {
    forget_idle_extras();
  }
  extras_.push_back(extra);
  return internals::make<stream>(shared_from_this(), std::move(extra));
}

void group_state::forget_idle_extras() {
  for (auto extra = extras_.begin(); extra != extras_.end();) {
    stream_state& member = **extra;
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
  for (const std::shared_ptr<stream_state>& extra : extras_) {
    // A borrowed stream may be gone, and joins when a call uses it.
    if (!extra->borrowed() && extra.use_count() > 1 && extra->capture().idle()) {
      capture.join(extra);
    }
  }
}

void group_state::join_exposed_streams(recording& capture) {
  stream_list streams = pool();
  std::ranges::copy_if(extras_, std::back_inserter(streams),
                       [](const std::shared_ptr<stream_state>& extra) {
                         return !extra->borrowed() && extra.use_count() > 1;
                       });
  for (const std::shared_ptr<stream_state>& member : streams) {
    if (member->exposed_here() && member->capture().idle()) {
      capture.join(member);
    }
  }
}

void group_state::fork_from(const std::shared_ptr<stream_state>& source) {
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

void group_state::join_into(const std::shared_ptr<stream_state>& target) {
  const auto held = lock();
  stream_list sources = pool();
  if (captures_.current() != nullptr && std::ranges::any_of(sources, is_capturing)) {
    // The caller may have forked only some containers.
    std::erase_if(sources, std::not_fn(is_capturing));
  }
  const sequencer order(*this, "join_into", {.used = sources, .waiting = {target}});
  for (const std::shared_ptr<stream_state>& member : sources) {
    order.on(target)->follow(order.on(member));
  }
}

void group_state::sync() {
  call_streams own{.can_capture = capturable::no};
  stream_list borrowed;
  std::optional<eager_scope> scope;
  {
    const auto held = lock();
    static_cast<void>(captures_.current());  // What it releases may use a new stream.
    own.used = pool();
    for (const std::shared_ptr<stream_state>& extra : extras_) {
      (extra->borrowed() ? borrowed : own.used).push_back(extra);
    }
    for (const auto& [place, member] : asides_) {
      own.used.push_back(member);
    }
    const sequencer order(*this, "sync", own);
    scope.emplace(*this, "sync", eager_scope::checked());
  }
  for (const std::shared_ptr<stream_state>& member : own.used) {
    member->synchronize();
  }
  for (const std::shared_ptr<stream_state>& member : borrowed) {
    // Its owner may have destroyed it, so wait for its event instead.
    backend_->synchronize(member->last_record());
  }
  if (checking_backend* const checker = backend_->checker()) {
    checker->synchronize_polled();  // Covers the streams that were forgotten as idle.
  }
  memory_.reclaim();
}

void group_state::defer(const std::exception_ptr& failure) noexcept {
  const auto held = lock();
  if (!deferred_) {
    deferred_ = failure;
  }
}

void group_state::watch(std::function<void()> poll) {
  const auto held = lock();
  polls_.push_back(std::move(poll));
}

void group_state::throw_pending() {
  backend_->throw_pending();
  auto held = lock();
  if (deferred_) {
    std::rethrow_exception(std::exchange(deferred_, nullptr));
  }
  const std::vector<std::function<void()>> polls = polls_;
  held.unlock();
  for (const std::function<void()>& poll : polls) {
    poll();
  }
}

void group_state::poll_for_cancellation() {
  if (cancellation_poll_ && !mutex_.is_held_here()) {
    cancellation_poll_();
  }
}

stream_list streams_for_release(group_state& group, const stream_list& homes, release_time time) {
  stream_list streams = homes;
  call_streams asked{.can_capture = capturable::no};
  for (std::shared_ptr<stream_state>& home : streams) {
    if (home->borrowed() && time == release_time::late) {
      const std::shared_ptr<stream_state> stand_in =
          internals::state(group.aside(home->place().value_or(0)));
      home->pass_on_debt(*stand_in);
      stand_in->follow(home, home->last_call());
      home = stand_in;
    }
    add_once(asked.used, home);
  }
  try {
    const sequencer order(group, "free", asked);
  } catch (const capture_error&) {
    // This is the last chance to mark the end of the work on a borrowed stream.
    for (const std::shared_ptr<stream_state>& home : asked.used) {
      if (home->borrowed() && home->capture().idle()) {
        home->tick();
        home->seal();
      }
    }
    throw;
  }
  return streams;
}

}  // namespace sharded::detail
