#include <sharded/algorithm/sum.hpp>
#include <sharded/places/memory_resource.hpp>
#include <sharded/places/place_group.hpp>

#include "tests/property/operations.hpp"

#include <sstream>
#include <utility>

namespace sharded::test {
namespace {

void add_group_makers(exercises& all) {
  const auto on_a_gpu = [&all](const std::string& name, const std::function<place_group()>& make) {
    all["place_group::" + name] = [make](operands& o) {
      if (o.group.backend() == backend_kind::cuda) {
        use(make().stream(0));
      }
    };
  };
  on_a_gpu("by_locality_domains",
           [] { return place_group::by_locality_domains({}, peer_atomics::unused); });
  on_a_gpu("by_green_contexts", [] { return place_group::by_green_contexts(2); });
  on_a_gpu("by_devices", [] { return place_group::by_devices({}, peer_atomics::unused); });
  on_a_gpu("by_places", [] { return place_group::by_places({place_spec::green_context(0, 8)}); });
  all["place_group::automatic"] = [](operands& /*unused*/) {
    use(place_group::automatic().stream(0));
  };
  all["place_group::cpu"] = [](operands& /*unused*/) { use(place_group::cpu().stream(0)); };
  all["place_group::simulated"] = all["sim::inject"] = all["sim::counts"] =
      all["sim::for_each_schedule"] = all["sim::write_trace"] = [](operands& /*unused*/) {
        const place_group other = place_group::simulated({.trace = sim::tracing::on});
        std::ostringstream trace;
        sim::inject(other, {});
        sim::write_trace(other, trace);
        use(sim::counts(other));
        sim::for_each_schedule(1, [](const place_group& /*group*/) {});
      };
}

void add_memory(exercises& all) {
  constexpr std::size_t bytes = operands::size * sizeof(double);
  const auto member = [&all](const std::string& name) -> exercise& {
    return all["place_memory_resource::" + name];
  };
  member("allocate, on a stream") = member("deallocate, on a stream") = [](operands& o) {
    const place_memory_resource pool(o.group, 0);
    void* const memory = pool.allocate(o.side, bytes);
    o.copy_raw_through(o.side, memory);
    pool.deallocate(o.side, memory, bytes);
  };
  member("allocate_async, on a stream") =
      member("deallocate_async, on a stream") = [](operands& o) {
        const place_memory_resource pool(o.group, 0);
        void* const memory = pool.allocate_async(bytes, 4096, o.side);
        o.copy_raw_through(o.side, memory);
        pool.deallocate_async(memory, bytes, 4096, o.side);
      };
  member("allocate, with no stream") = [](operands& o) {
    const place_memory_resource pool(o.group, 0);
    pool.deallocate(pool.allocate(bytes, 8), bytes, 8);
  };
  member("allocate_sync, with no stream") = [](operands& o) {
    const place_memory_resource pool(o.group, 0);
    pool.deallocate_sync(pool.allocate_sync(bytes), bytes);
  };
  member("deallocate, with no stream") = [](operands& o) {
    place_memory_resource(o.group, 0).deallocate(std::exchange(o.allocation, nullptr), 8, 8);
  };
  member("deallocate_sync, with no stream") = [](operands& o) {
    place_memory_resource(o.group, 0).deallocate_sync(std::exchange(o.allocation, nullptr), 8);
  };
  all["place_memory_resource"] =
      member("place") = [](operands& o) { use(place_memory_resource(o.group, 1).place()); };
}

void add_streams(exercises& all) {
  all["launch"] = [](operands& o) { o.copy_raw(o.group.stream(0)); };
  all["make_stream_wait_for"] = [](operands& o) {
    o.copy_raw(o.side);
    make_stream_wait_for(o.group.stream(1), o.side);
    o.copy_raw(o.group.stream(1));
  };
  all["stream::record"] = all["stream::wait"] = [](operands& o) {
    o.copy_raw(o.side);
    o.group.stream(1).wait(o.side.record());
    o.copy_raw(o.group.stream(1));
  };
  all["stream::sync"] = [](operands& o) { o.side.sync(); };
  all["event::sync"] = [](operands& o) { o.earlier.sync(); };
  all["stream::place"] = all["stream_in_capture"] = [](operands& o) {
    use(o.side.place(), stream_in_capture(o.side));
  };
  all["stream::native_handle"] = all["place_group::borrow_stream"] = [](operands& o) {
    if (o.group.backend() == backend_kind::cuda) {
      use(o.group.borrow_stream(0, o.side.native_handle()));
    }
  };
  all["capture"] = [](operands& o) {
    const auto body = [&o] { sum_into(o.group, o.x, o.result); };
    capture(o.group, body).launch();
    use(capture(o.group, body));
  };
  all["begin_capture"] = all["end_capture, with begin_capture"] = [](operands& o) {
    begin_capture(o.side);
    use(end_capture(o.side));
  };
  all["graph::launch"] = [](operands& o) { o.other_graph.launch(); };
  all["graph::is_stale"] = [](operands& o) { use(o.other_graph.is_stale()); };
}

}  // namespace

void add_places(exercises& all) {
  add_group_makers(all);
  add_memory(all);
  add_streams(all);
  add_fork_and_join(all, "place_group", [](operands& o) -> const place_group& { return o.group; });
  all["place_group::sync"] = [](operands& o) { o.group.sync(); };
  all["place_group::sync_stream"] = [](operands& o) { o.group.sync_stream(1); };
  all["place_group::check"] = [](operands& o) { o.group.check(); };
  all["place_group::stream"] = [color = std::size_t{8}](operands& o) mutable {
    use(o.group.stream(1, ++color));
  };
  all["place_group::make_stream"] = [](operands& o) { use(o.group.make_stream(1)); };
  all["place_group::lib_state"] = [](operands& o) { use(o.group.lib_state<int>(1)); };
  for (const char* name :
       {"device_count", "backend", "size", "place", "places", "memory_usage", "peak_bytes"}) {
    all[std::string("place_group::") + name] = [](operands& o) {
      use(place_group::device_count(), o.group.backend(), o.group.size(), o.group.place(0),
          o.group.places(), o.group.memory_usage(0), o.group.peak_bytes(0));
    };
  }
  all["place_group::set_cancellation_poll"] = [](operands& o) {
    o.group.set_cancellation_poll({});
  };
  all["place_scope"] = [](operands& o) { const place_scope scope(o.group, 1); };
  all["located::where"] = [](operands& o) { use(located(o.group).where()); };
}

}  // namespace sharded::test
