#include <sharded/core/fail.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/place_group.hpp>
#include <sharded/places/quietly.hpp>

#include <utility>

namespace sharded {

place_group::place_group(std::shared_ptr<detail::group_state> state)
    : state_(std::move(state)), cache_(std::make_unique<detail::lib_state_cache>()) {}

place_group::place_group(place_group&& other) noexcept = default;

place_group& place_group::operator=(place_group&& other) noexcept {
  place_group old(std::move(other));
  std::swap(state_, old.state_);
  std::swap(cache_, old.cache_);
  return *this;
}

place_group::~place_group() {
  if (!state_) {
    return;
  }
  state_->defer(detail::quietly([this] {
    auto lock = state_->lock();
    static_cast<void>(state_->captures().current());
    if (cache_->empty()) {
      return;
    }
    const auto finish = [group = state_.get()] {
      group->engine().begin_teardown();
      group->sync();
    };
    lock.unlock();
    try {
      finish();
    } catch (const capture_error&) {
      lock.lock();
      state_->captures().release(
          [finish, cache = std::shared_ptr(std::move(cache_))](detail::release_time) { finish(); });
    }
  }));
}

detail::group_state& place_group::state() const {
  if (!state_) {
    detail::refuse("place_group", "this group was moved from; use the one that it was moved to");
  }
  return *state_;
}

detail::lib_state_cache& place_group::cache_for(std::size_t place) const {
  state().check_place("lib_state", place);
  return *cache_;
}

backend_kind place_group::backend() const {
  return state().engine().kind();
}

std::size_t place_group::size() const {
  return state().size();
}

std::span<const place> place_group::places() const {
  return state().engine().places();
}

const place& place_group::place(std::size_t index) const {
  state().check_place("place", index);
  return places()[index];
}

memory_usage place_group::memory_usage(std::size_t place) const {
  state().check_place("memory_usage", place);
  return state().memory().usage(place);
}

stream place_group::stream(std::size_t place, std::size_t color) const {
  state().check_place("stream", place);
  if (color >= max_stream_colors) {
    detail::refuse("stream", "there is no color ", color, "; use one below ", max_stream_colors,
                   ", or make_stream");
  }
  return state().pooled(place, color);
}

stream place_group::make_stream(std::size_t place, std::string_view name) const {
  state().check_place("make_stream", place);
  return state().make_stream(place, name);
}

stream place_group::borrow_stream(std::size_t place, native_stream foreign) const {
  state().check_place("borrow_stream", place);
  return state().borrow(foreign, place);
}

void place_group::fork_from(const any_stream& source) const {
  state().fork_from(detail::stream_access::lane_in(state(), source, "fork_from"));
}

void place_group::join_into(const any_stream& target) const {
  state().join_into(detail::stream_access::lane_in(state(), target, "join_into"));
}

void place_group::sync() const {
  const detail::eager_scope scope(state(), "sync");
  state().sync();
}

void place_group::sync_stream(std::size_t place, std::size_t color) const {
  stream(place, color).sync();
}

void place_group::check() const {
  sync();
  state().throw_pending();
}

}  // namespace sharded
