#include <sharded/core/checked.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/memory_resource.hpp>
#include <sharded/places/quietly.hpp>
#include <sharded/places/release.hpp>
#include <sharded/places/sequencer.hpp>

#include <array>
#include <bit>

namespace sharded {

using detail::stream_access;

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
  detail::group_state& group = stream_access::group(home_);
  const auto lane = stream_access::lane_in(group, on, call, place());
  if (lane->place() != place()) {
    detail::refuse(call, "the stream is of place ", lane->place().value_or(0),
                   " and the resource of place ", place(), "; use a stream of place ", place());
  }
  const detail::origin from{.label = call, .where = where};
  const detail::sequencer order(group, call, {.used = {lane}});
  return order.capture() != nullptr ? group.memory().allocate_in_graph(*lane, order.capture()->id(),
                                                                       bytes, alignment, from)
                                    : group.memory().allocate(*lane, bytes, alignment, from);
}

void* place_memory_resource::allocate_sync(std::size_t bytes, std::size_t alignment,
                                           site where) const {
  const detail::eager_scope scope(stream_access::group(home_),
                                  "place_memory_resource::allocate_sync", "allocate on a stream");
  void* const memory = allocate(home_, bytes, alignment, where);
  try {
    home_.sync();
  } catch (...) {
    deallocate(home_, memory, bytes, alignment, where);
    throw;
  }
  return memory;
}

void place_memory_resource::deallocate(const any_stream& on, void* memory, std::size_t bytes,
                                       std::size_t /*alignment*/, site where) const noexcept {
  constexpr std::string_view call = "place_memory_resource::deallocate";
  detail::group_state& group = stream_access::group(home_);
  group.defer(detail::quietly([&] {
    const detail::origin from{.label = call, .where = where};
    const auto lane = stream_access::lane_in(group, on, call, place());
    const auto lock = group.lock();
    if (const detail::recording* const active = group.captures().current();
        active != nullptr && group.memory().is_of_capture(memory, active->id())) {
      const detail::sequencer order(group, call, {.used = {lane}});
      group.memory().free(*lane, place(), memory, bytes, from);
      return;
    }
    group.captures().release(
        [&group, lane, index = place(), memory, bytes, from](detail::release_time time) {
          const auto freeing = detail::lanes_for_release(group, {lane}, time).front();
          group.memory().free(*freeing, index, memory, bytes, from);
          // If the memory is a graph's, the next launch must follow this.
          freeing->tick();
          freeing->seal();
        });
  }));
}

}  // namespace sharded
