#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/lib_state.hpp>
#include <sharded/places/place_group.hpp>

#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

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
      if (detail::checking_backend* const checker = group->backend().checker()) {
        checker->begin_teardown();
      }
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
  return state().backend().kind();
}

std::size_t place_group::size() const {
  return state().size();
}

std::span<const place> place_group::places() const {
  return state().backend().places();
}

const place& place_group::place(std::size_t index) const {
  state().check_place("place", index);
  return places()[index];
}

memory_usage place_group::memory_usage(std::size_t place) const {
  state().check_place("memory_usage", place);
  return state().memory().usage(place);
}

std::size_t place_group::peak_bytes(std::size_t place) const {
  state().check_place("peak_bytes", place);
  return state().memory().peak_bytes(place);
}

stream place_group::stream(std::size_t place, std::size_t color) const {
  state().check_place("stream", place);
  if (color >= max_stream_colors) {
    detail::refuse("stream", "there is no stream color ", color, "; use one below ",
                   max_stream_colors, ", or make_stream");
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
  state().fork_from(detail::state_in(state(), source, "fork_from"));
}

void place_group::join_into(const any_stream& target) const {
  state().join_into(detail::state_in(state(), target, "join_into"));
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

void place_group::set_cancellation_poll(std::function<void()> poll) const {
  state().set_cancellation_poll(std::move(poll));
}

place_scope::place_scope(const place_group& group, std::size_t place)
    : group_(detail::internals::state(group).shared_from_this()) {
  group_->check_place("place_scope", place);
  active_ = group_->backend().activate(place);
}

place_scope::~place_scope() = default;

}  // namespace sharded

namespace sharded::sim {
namespace {

detail::checking_backend& simulator_of(const place_group& group, std::string_view call) {
  detail::checking_backend* const simulator = detail::internals::state(group).backend().checker();
  if (simulator == nullptr) {
    detail::fail(error_code::unsupported, call,
                 "the group is not simulated; use place_group::simulated");
  }
  return *simulator;
}

}  // namespace

void inject(const place_group& group, const faults& chosen) {
  simulator_of(group, "sim::inject").inject(chosen);
}

call_counts counts(const place_group& group) {
  return simulator_of(group, "sim::counts").counts();
}

void write_trace(const place_group& group, std::ostream& out) {
  simulator_of(group, "sim::write_trace").write_trace(out);
}

}  // namespace sharded::sim

namespace sharded::detail {

struct lib_state_cache::table {
  struct entry {
    void* value = nullptr;
    std::thread::id builder{};  ///< Of no thread unless the factory is running.
  };

  std::mutex mutex;
  std::condition_variable built;
  std::map<key, entry> entries;
  std::vector<std::shared_ptr<void>> values;  ///< Oldest first.
};

lib_state_cache::lib_state_cache() : table_(std::make_unique<table>()) {}

lib_state_cache::~lib_state_cache() {
  // A value may use those that its factory asked for, and they were finished before it.
  while (!table_->values.empty()) {
    table_->values.pop_back();
  }
}

bool lib_state_cache::empty() const {
  const std::scoped_lock lock(table_->mutex);
  return table_->values.empty();
}

void* lib_state_cache::find_or_make(const key& name, const state_maker& make) {
  std::unique_lock lock(table_->mutex);
  table::entry& entry = table_->entries[name];
  if (entry.builder == std::this_thread::get_id()) {
    refuse("lib_state", "the factory for slot ", name.slot,
           " asked for the state that it is itself building; ask only for other state");
  }
  table_->built.wait(lock, [&entry] { return entry.builder == std::thread::id(); });
  if (entry.value != nullptr) {
    return entry.value;
  }

  entry.builder = std::this_thread::get_id();
  lock.unlock();
  std::shared_ptr<void> value;
  const std::exception_ptr failure = quietly([&] { value = make(); });
  lock.lock();
  entry.builder = std::thread::id();
  table_->built.notify_all();
  if (failure) {
    std::rethrow_exception(failure);
  }
  table_->values.push_back(value);
  entry.value = value.get();
  return entry.value;
}

}  // namespace sharded::detail
