#include "caller.hpp"

#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <string_view>

namespace caller {

static_assert(move_only<place_group, graph>);
static_assert(copyable<stream, event, place, place_spec, place_memory_resource>);

void making_groups(int device) {
  gives<place_group>(place_group::automatic(), place_group::simulated(2));
  gives<place_group>(place_group::by_locality_domains(), place_group::by_locality_domains({0, 1}));
  gives<place_group>(place_group::by_green_contexts(2), place_group::by_green_contexts(2, device));
  gives<place_group>(place_group::by_devices(), place_group::by_devices({0, 1}));
  const place_spec green = place_spec::green_context(device, size_t{16});
  gives<place_group>(place_group::by_places(
      {green, place_spec::whole_device(device), place_spec::locality_domain(device, 1)}));
  gives<place_group>(place_group::by_locality_domains({}, peer_atomics::unused),
                     place_group::by_devices({0, 1}, peer_atomics::unused),
                     place_group::by_places({green}, peer_atomics::required));
  gives<place_kind>(green.kind());
  gives<int>(green.device(), green.domain());
  gives<size_t>(green.sm_count(), place_group::device_count());
}

void asking_groups(const place_group& group) {
  gives<backend_kind>(group.backend(), backend_kind::sim, backend_kind::cuda, backend_kind::cpu);
  gives<place_group>(
      place_group::cpu(), place_group::cpu(2),
      place_group::cpu(cpu_options{
          .places = 2, .threads = max_cpu_threads, .instructions = instruction_set::portable}));
  gives<instruction_set>(instruction_set::avx2, instruction_set::avx512);
  gives<std::span<const place>>(group.places());
  const place& first = group.place(0);
  gives<place_kind>(first.kind, place_kind::simulated, place_kind::device,
                    place_kind::locality_domain, place_kind::green_context);
  gives<int>(first.device);
  gives<std::optional<int>>(first.domain);
  gives<std::string>(first.device_name);
  gives<std::string_view>(to_string(group.backend()), to_string(first.kind));
  gives<std::size_t>(group.peak_bytes(0));
  group.set_cancellation_poll([] {});
  const memory_usage usage = group.memory_usage(0);
  gives<size_t>(group.size(), first.sm_count, usage.bytes, usage.allocations);
  gives<bool>(first == group.place(1), usage == memory_usage{});
  gives<int>(group.lib_state<int>(0), group.lib_state<int>(0, [] { return 1; }));
  const place_scope scope(group, 0);
}

void streams(const place_group& group, const stream& mine, native_stream foreign) {
  gives<stream>(group.stream(0), group.stream(0, 1), group.make_stream(0),
                group.make_stream(0, "name"), group.borrow_stream(0, foreign));
  gives<size_t>(mine.place());
  gives<native_stream>(mine.native_handle());
  gives<bool>(mine == group.stream(0));
  const event point = mine.record();
  mine.wait(point);
  point.sync();
  mine.sync();
  make_stream_wait_for(mine, foreign);
  group.fork_from(mine);
  group.join_into(foreign);
  group.sync_stream(0);
  group.sync_stream(0, 1);
  group.sync();
  group.check();
}

/// What the library asks of `cuda::stream_ref`.
struct stream_reference {
  stream_reference(native_stream wrapped);
  [[nodiscard]] native_stream get() const;
};

void wrapped_streams(const stream& mine) {
  const stream_reference wrapped = mine;
  make_stream_wait_for(wrapped, mine);
}

void call_sites(const place_group& group) {
  const located<place_group> here = group;
  gives<place_group>(*here);
  gives<size_t>(here->size());
  gives<std::source_location>(here.where());
}

void memory(const place_group& group, const stream& on, void* block, size_t bytes) {
  const place_memory_resource pool(group, 0);
  constexpr size_t alignment = 256;
  gives<size_t>(pool.place());
  gives<bool>(pool == place_memory_resource(group, 1));
  gives<void*>(pool.allocate(on, bytes), pool.allocate(on, bytes, alignment),
               pool.allocate_sync(bytes), pool.allocate_sync(bytes, alignment),
               pool.allocate_async(bytes, alignment, on), pool.allocate(bytes, alignment));
  pool.deallocate(on, block, bytes);
  pool.deallocate(on, block, bytes, alignment);
  pool.deallocate_sync(block, bytes);
  pool.deallocate_sync(block, bytes, alignment);
  pool.deallocate_async(block, bytes, alignment, on);
  pool.deallocate(block, bytes, alignment);
}

void graphs(const place_group& group, const stream& origin) {
  graph step;
  step = capture(group, [] {});
  step.launch();
  step.launch(origin);
  gives<bool>(step.is_stale(), stream_in_capture(origin));
  gives<capture_mode>(capture_mode::global, capture_mode::this_thread);
  begin_capture(origin);
  begin_capture(origin, capture_mode::relaxed);
  gives<graph>(end_capture(origin));
}

}  // namespace caller
