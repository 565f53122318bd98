#include <sharded/core/checked.hpp>
#include <sharded/engine/workplace.hpp>
#include <sharded/places/batch.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/memory_resource.hpp>
#include <sharded/places/quietly.hpp>

#include <algorithm>
#include <utility>

namespace sharded::detail {

workplace make_workplace(const stream& on, std::string_view call,
                         const std::function<void*(std::size_t, std::size_t)>& allocate,
                         const std::function<void(void*, std::size_t, std::size_t)>& deallocate) {
  const auto take = [on, call, allocate, deallocate](std::size_t count, element_type type) {
    const std::size_t bytes = checked_bytes(call, count, type.size);
    if (bytes == 0) {
      return lease();
    }
    const std::size_t alignment =
        std::max(type.alignment, place_memory_resource::default_alignment);
    const auto give_back = [on, deallocate, bytes, alignment](void* taken) {
      stream_access::group(on).defer(quietly([&] { deallocate(taken, bytes, alignment); }));
    };
    const std::shared_ptr<void> memory(allocate(bytes, alignment), give_back);
    return lease{{static_cast<std::byte*>(memory.get()), bytes}, memory};
  };
  return {on, take};
}

std::size_t measure_workspace(const stream& on, const origin& from,
                              const std::function<task_entries(const workspace&)>& make) {
  // The question goes through the backend, which makes the right device current. A device entry
  // runs while it is submitted, and a host entry needs no workspace.
  std::size_t needed = 0;
  task_entries question = make({.needed = &needed, .call = from.label});
  question.host = [](const host_launch& /*launch*/) {};
  batch ask(stream_access::group(on), from);
  ask.add(on, std::move(question));
  ask.run(blocking::no);
  return needed;
}

}  // namespace sharded::detail
