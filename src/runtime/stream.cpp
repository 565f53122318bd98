#include <sharded/detail/core/checks.hpp>
#include <sharded/places/stream.hpp>

#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"
#include "runtime/stream_state.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace sharded::detail {

stream_state::stream_state(std::shared_ptr<backend> implementation,
                           std::shared_ptr<stream_handle> stream, std::optional<std::size_t> place,
                           ownership owner)
    : backend_(std::move(implementation)),
      stream_(std::move(stream)),
      end_(backend_->make_event(*stream_, event_timing::off)),
      place_(place),
      owner_(owner) {}

std::shared_ptr<stream_state> stream_state::make_recorded() const {
  return std::make_shared<stream_state>(backend_, stream_, place_, ownership::recorded);
}

void stream_state::seal() {
  if (borrowed()) {
    static_cast<void>(end());
  }
}

event_handle& stream_state::end() {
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

void stream_state::poll() {
  if (owner_ == ownership::recorded || (!borrowed() && !capture().idle())) {
    return;
  }
  if (finished_ < ticks_) {
    event_handle& last = borrowed() ? *end_ : end();
    checking_backend* const checker = backend_->checker();
    if (checker != nullptr ? checker->settled(last) : backend_->finished(last)) {
      finished_ = recorded_;
    }
  }
}

bool stream_state::follow(const std::shared_ptr<stream_state>& earlier, std::uint64_t tick) {
  if (earlier.get() == this || earlier->has_finished(tick)) {
    return false;
  }
  auto known = followed_.find(earlier);
  if (known == followed_.end()) {
    if (std::has_single_bit(followed_.size())) {
      std::erase_if(followed_, [](const auto& entry) { return entry.first.expired(); });
    }
    known = followed_.emplace(earlier, 0).first;
  }
  if (known->second >= tick) {
    return false;
  }
  // An older record that covers the tick is the tighter wait.
  backend_->wait(*stream_, earlier->recorded_ >= tick ? *earlier->end_ : earlier->end());
  known->second = earlier->recorded_;
  ++ticks_;  // Whoever follows this stream's last call must get the wait too.
  return true;
}

void stream_state::owe(std::shared_ptr<stream_state> earlier, std::uint64_t tick) noexcept {
  owed_ = std::move(earlier);
  owed_tick_ = tick;
}

void stream_state::pass_on_debt(stream_state& later) const {
  if (owed_) {
    later.follow(owed_, owed_tick_);
  }
}

void stream_state::catch_up() {
  pass_on_debt(*this);
  owed_.reset();
}

void stream_state::synchronize() {
  const std::uint64_t reached = ticks_;
  backend_->synchronize(*stream_);
  // Two threads may store out of order. The smaller tick is still true, and costs only a wait.
  finished_ = reached;
}

void add_once(stream_list& streams, const std::shared_ptr<stream_state>& next) {
  if (std::ranges::find(streams, next) == streams.end()) {
    streams.push_back(next);
  }
}

}  // namespace sharded::detail

namespace sharded {

struct event::state {
  std::shared_ptr<detail::group_state> group;
  std::unique_ptr<detail::event_handle> handle;
  std::uint64_t capture;  ///< The id of the capture that it was recorded in, or zero.
};

void event::sync() const {
  const detail::eager_scope scope(*state_->group, "sync");
  if (state_->capture != 0) {
    detail::fail_capture(
        capture_error_kind::refused, "sync",
        "the event was recorded in a capture; record one after the launch instead");
  }
  state_->group->backend().synchronize(*state_->handle);
}

std::size_t stream::place() const noexcept {
  return state_->place().value_or(0);
}

native_stream stream::native_handle() const {
  const std::optional<native_stream> native = state_->handle().native();
  if (!native) {
    detail::fail(
        error_code::unsupported, "native_handle",
        "a simulated or CPU stream has no cudaStream_t; use launch, which works on every backend");
  }
  if (!state_->exposed_here()) {
    const auto lock = group_->lock();
    if (!state_->exposed() && state_->capture().idle()) {
      state_->catch_up();
    }
    state_->expose();
  }
  return *native;
}

event stream::record() const {
  const detail::sequencer order(*group_, "record", {.used = {state_}});
  auto handle = group_->backend().make_event(state_->handle(), detail::event_timing::off);
  group_->backend().record(*handle, state_->handle());
  return event(std::make_shared<const event::state>(
      event::state{.group = group_,
                   .handle = std::move(handle),
                   .capture = order.capture() != nullptr ? order.capture()->id() : 0}));
}

void stream::wait(const event& earlier) const {
  if (earlier.state_->group != group_) {
    detail::refuse("wait", "the event belongs to another place_group; sync it on the host instead");
  }
  const auto lock = group_->lock();
  const detail::recording* const active = group_->captures().current();
  const std::uint64_t capture = earlier.state_->capture;
  if (capture != (active != nullptr ? active->id() : 0)) {
    detail::fail_capture(capture_error_kind::refused, "wait", "the event was recorded ",
                         capture == 0 ? "outside this capture" : "in a capture that has ended",
                         ", and a wait cannot cross into or out of a capture; record it in the "
                         "same capture as the wait, or keep both outside");
  }
  const detail::sequencer order(
      *group_, "wait",
      {.waiting = {state_},
       .can_capture = capture != 0 ? detail::capturable::yes : detail::capturable::no});
  group_->backend().wait(state_->handle(), *earlier.state_->handle);
  order.on(state_)->tick();
}

void stream::sync() const {
  const detail::eager_scope scope(*group_, "sync");
  {
    const detail::sequencer order(*group_, "sync", {.used = {state_}});
  }
  state_->synchronize();
}

void make_stream_wait_for(const any_stream& waiter, const any_stream& earlier) {
  constexpr std::string_view call = "make_stream_wait_for";
  const stream* const ours =
      detail::own_stream(detail::own_stream(waiter) != nullptr ? waiter : earlier);
  if (ours == nullptr) {
    detail::refuse(call, "neither stream belongs to a place_group; wrap one with borrow_stream");
  }
  detail::group_state& group = detail::internals::group(*ours);
  const auto later = detail::state_in(group, waiter, call);
  const auto source = detail::state_in(group, earlier, call);
  const detail::sequencer order(group, call, {.used = {source}, .waiting = {later}});
  order.on(later)->follow(order.on(source));
}

std::shared_ptr<detail::stream_state> detail::state_in(group_state& group, const any_stream& of,
                                                       std::string_view call,
                                                       std::optional<std::size_t> place) {
  const stream* const own = own_stream(of);
  if (own == nullptr) {
    return group.wrap(std::get<native_stream>(internals::state(of)), place);
  }
  if (&internals::group(*own) != &group) {
    refuse(call, "the stream belongs to another place_group; use one of this group's");
  }
  return internals::state(*own);
}

}  // namespace sharded
