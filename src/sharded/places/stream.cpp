#include <sharded/core/fail.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/stream.hpp>

namespace sharded {

struct event::state {
  std::shared_ptr<detail::group_state> group;
  std::unique_ptr<detail::event_handle> handle;
};

void event::sync() const {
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
  return *native;
}

event stream::record() const {
  auto handle = group_->engine().make_event(lane_->handle(), detail::event_timing::off);
  group_->engine().record(*handle, lane_->handle());
  return event(std::make_shared<const event::state>(
      event::state{.group = group_, .handle = std::move(handle)}));
}

void stream::wait(const event& earlier) const {
  if (earlier.state_->group != group_) {
    detail::refuse("wait", "the event belongs to another place_group; sync it on the host instead");
  }
  group_->engine().wait(lane_->handle(), *earlier.state_->handle);
}

void stream::sync() const {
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
  const auto lock = group.lock();
  later->follow(source);
}

std::shared_ptr<detail::lane> detail::stream_access::lane_in(group_state& group,
                                                             const any_stream& of,
                                                             std::string_view call,
                                                             std::optional<std::size_t> place) {
  const stream* const own = ours(of);
  if (own == nullptr) {
    return group.wrap(std::get<native_stream>(of.value_), place);
  }
  if (own->group_.get() != &group) {
    refuse(call, "the stream belongs to another place_group; use one of this group's");
  }
  return own->lane_;
}

}  // namespace sharded
