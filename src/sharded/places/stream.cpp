#include <sharded/core/fail.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/sequencer.hpp>
#include <sharded/places/stream.hpp>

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
  state_->group->engine().synchronize(*state_->handle);
}

std::size_t stream::place() const noexcept {
  return lane_->place().value_or(0);
}

native_stream stream::native_handle() const {
  const std::optional<native_stream> native = lane_->handle().native();
  if (!native) {
    detail::fail(error_code::unsupported, "native_handle",
                 "a simulated stream has no cudaStream_t; use launch, which serves both backends");
  }
  if (!lane_->exposed_here()) {
    const auto lock = group_->lock();
    if (!lane_->exposed() && lane_->capture().idle()) {
      lane_->catch_up();
    }
    lane_->expose();
  }
  return *native;
}

event stream::record() const {
  const detail::sequencer order(*group_, "record", {.used = {lane_}});
  auto handle = group_->engine().make_event(lane_->handle(), detail::event_timing::off);
  group_->engine().record(*handle, lane_->handle());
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
                         ", and a wait cannot cross a capture's border; record it on this side");
  }
  const detail::sequencer order(
      *group_, "wait",
      {.waiting = {lane_},
       .can_capture = capture != 0 ? detail::capturable::yes : detail::capturable::no});
  group_->engine().wait(lane_->handle(), *earlier.state_->handle);
  order.on(lane_)->tick();
}

void stream::sync() const {
  const detail::eager_scope scope(*group_, "sync");
  {
    const detail::sequencer order(*group_, "sync", {.used = {lane_}});
  }
  lane_->synchronize();
}

void make_stream_wait_for(const any_stream& waiter, const any_stream& earlier) {
  using access = detail::stream_access;
  constexpr std::string_view call = "make_stream_wait_for";
  const stream* const ours = access::ours(access::ours(waiter) != nullptr ? waiter : earlier);
  if (ours == nullptr) {
    detail::refuse(call, "neither stream belongs to a place_group; wrap one with borrow_stream");
  }
  detail::group_state& group = access::group(*ours);
  const auto later = access::lane_in(group, waiter, call);
  const auto source = access::lane_in(group, earlier, call);
  const detail::sequencer order(group, call, {.used = {source}, .waiting = {later}});
  order.on(later)->follow(order.on(source));
}

std::shared_ptr<detail::lane> detail::stream_access::lane_in(group_state& group,
                                                             const any_stream& of,
                                                             std::string_view call,
                                                             std::optional<std::size_t> place) {
  const stream* const own = ours(of);
  if (own == nullptr) {
    return group.wrap(foreign(of), place);
  }
  if (own->group_.get() != &group) {
    refuse(call, "the stream belongs to another place_group; use one of this group's");
  }
  return own->lane_;
}

}  // namespace sharded
