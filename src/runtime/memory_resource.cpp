#include <sharded/detail/core/checks.hpp>
#include <sharded/places/memory_resource.hpp>

#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

#include <array>
#include <bit>

namespace sharded {

using detail::internals;

place_memory_resource::place_memory_resource(const place_group& group, std::size_t place)
    : home_(group.stream(place)) {}

void* place_memory_resource::allocate(const any_stream& on, std::size_t bytes,
                                      std::size_t alignment, site where) const {
  constexpr std::string_view call = "place_memory_resource::allocate";
  if (!std::has_single_bit(alignment)) {
    detail::refuse(call, "the alignment is ", alignment, "; it must be a power of two");
  }
  const std::array<std::size_t, 2> padded{bytes, alignment};
  static_cast<void>(detail::checked_total(call, padded));
  detail::group_state& group = internals::group(home_.get());
  const auto state = detail::state_in(group, on, call, place());
  if (state->place() != place()) {
    detail::refuse(call, "the stream belongs to place ", state->place().value_or(0),
                   " and the resource to place ", place(), "; use a stream of place ", place());
  }
  const detail::origin from{.label = call, .where = where};
  const detail::sequencer order(group, call, {.used = {state}});
  return order.capture() != nullptr ? group.memory().allocate_in_graph(
                                          *state, order.capture()->id(), bytes, alignment, from)
                                    : group.memory().allocate(*state, bytes, alignment, from);
}

void* place_memory_resource::allocate_sync(located_size bytes, std::size_t alignment) const {
  const detail::eager_scope scope(internals::group(home_.get()),
                                  "place_memory_resource::allocate_sync", "allocate on a stream");
  void* const memory = allocate(home_.get(), bytes.value, alignment, bytes.where);
  try {
    home_.get().sync();
  } catch (...) {
    deallocate(home_.get(), memory, bytes.value, alignment, bytes.where);
    throw;
  }
  return memory;
}

void place_memory_resource::deallocate(const any_stream& on, void* memory, std::size_t bytes,
                                       std::size_t /*alignment*/, site where) const noexcept {
  constexpr std::string_view call = "place_memory_resource::deallocate";
  detail::group_state& group = internals::group(home_.get());
  group.defer(detail::quietly([&] {
    const detail::origin from{.label = call, .where = where};
    const auto state = detail::state_in(group, on, call, place());
    const auto lock = group.lock();
    if (const detail::recording* const active = group.captures().current();
        active != nullptr && group.memory().is_of_capture(memory, active->id())) {
      const detail::sequencer order(group, call, {.used = {state}});
      group.memory().free(*state, place(), memory, bytes, from);
      return;
    }
    group.captures().release(
        [&group, state, index = place(), memory, bytes, from](detail::release_time time) {
          const auto freeing = detail::streams_for_release(group, {state}, time).front();
          group.memory().free(*freeing, index, memory, bytes, from);
          // If the memory is a graph's, the next launch must follow this.
          freeing->tick();
          freeing->seal();
        });
  }));
}

}  // namespace sharded
