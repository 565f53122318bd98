#include <sharded/sharded.hpp>

#include "tests/sim/ramps.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/faults.hpp"

#include <algorithm>
#include <functional>

namespace sharded::test {
namespace {

TEST_CASE("faults in the memory resource", "[SIM-29]") {
  const fault_sites sites = check_faults([](place_group& group, const attempt& attempt) {
    constexpr std::size_t bytes = length * sizeof(double);
    const place_memory_resource memory(group, 1);
    const stream on = group.stream(1);
    void* data = nullptr;
    attempt([&] {
      memory.deallocate_sync(memory.allocate_sync(bytes), bytes);
      memory.deallocate_async(memory.allocate_async(bytes, 8, on), bytes, 8, on);
      data = memory.allocate(on, bytes);
    });
    enqueue_ramp(on, static_cast<double*>(data), length, 1);
    const real_list back =
        real_array::adopt(group, {{static_cast<double*>(data), length, 1}}).to_host();
    memory.deallocate(on, data, bytes);
    return back == ramp();
  });
  CHECK(sites.allocations == 3);
}

TEST_CASE("faults in allocating and in copying with the host", "[SIM-29][SIM-30]") {
  for (const backing kind : backings) {
    for (const blocking mode : {blocking::yes, blocking::no}) {
      const real_list source = ramp();
      real_list back(length);
      const fault_sites sites = check_faults([&](place_group& group, const attempt& attempt) {
        std::ranges::fill(back, 0);
        const real_array model = allocate(group, {7, 0, 23}, kind, 0);
        real_array data;
        attempt([&] {
          data = real_array::allocate_like(model);
          data.copy_from_host(source, mode);
          data.copy_to_host(back, mode);
        });
        data.sync();
        return back == source;
      });
      CHECK(sites.allocations == (kind == backing::separate ? 2 : 1));
      CHECK(sites.submits == 4);
    }
  }
}

TEST_CASE("a full place waits for the memory of a destroyed array", "[ARR-18]") {
  constexpr std::size_t granule = 4096;
  constexpr std::size_t size = granule / sizeof(double);
  const place_group group =
      place_group::simulated({.domains = 1, .capacities = {granule}, .granularity = granule});
  real_array data = real_array::allocate_contiguous(group, size);
  fill(group, data, 1, blocking::no);
  data = {};
  REQUIRE(group.memory_usage(0).bytes == granule);
  data = real_array::allocate(group, size);
  CHECK(group.memory_usage(0).bytes == granule);
  group.check();
}

TEST_CASE("faults in moving data between layouts", "[SIM-29][SIM-30]") {
  for (const backing kind : backings) {
    const fault_sites copying = check_faults([kind](place_group& group, const attempt& attempt) {
      real_array source = pending_ramp(group, {5, 20, 5}, kind, 1);
      real_array target = pending_ramp(group, length, kind, 0, 100);
      attempt([&] { copy_between(source.slice(0, length), target, blocking::no); });
      source.copy_from_host(ramp(200));
      return target.to_host() == ramp();
    });
    CHECK(copying.needed_waits > 0);
    const fault_sites moving = check_faults([kind](place_group& group, const attempt& attempt) {
      real_array data = pending_ramp(group, {5, 20, 5}, kind, 1);
      attempt([&] { data.repartition(group, {12, 0, 18}); });
      return data.shard(0).size == 12 && data.to_host() == ramp();
    });
    CHECK(moving.needed_waits > 0);
  }
}

TEST_CASE("faults in forking and joining", "[SIM-29][SIM-30]") {
  // Adds one to the array on a stream of the test's own, between a join and a fork of `orderer`.
  const auto check_with = [](const auto& orderer) {
    const fault_sites sites = check_faults([&](place_group& group, const attempt& attempt) {
      real_array data = pending_ramp(group, length, backing::contiguous, 1, 0);
      double* const first = data.contiguous_data();
      const stream own = group.make_stream(0);
      attempt([&] {
        orderer(group, data).join_into(own);
        launch(
            own, "add one", length, [first](std::size_t i) { ++first[i]; }, updates(first, length));
        orderer(group, data).fork_from(own);
      });
      return data.to_host() == ramp();
    });
    CHECK(sites.needed_waits >= 6);
  };
  check_with(
      [](const place_group& group, const real_array&) -> const place_group& { return group; });
  check_with([](const place_group&, const real_array& data) -> const real_array& { return data; });
}

TEST_CASE("faults in a pooled stream that is made after a fork", "[SIM-29][SIM-30]") {
  const fault_sites sites = check_faults([](place_group& group, const attempt& attempt) {
    real_array data = real_array::allocate_contiguous(group, {length, 0, 0});
    const stream own = group.make_stream(1);
    enqueue_ramp(own, data.contiguous_data(), length, 100);
    group.fork_from(own);
    attempt([&] { enqueue_ramp(group.stream(2, 5), data.contiguous_data(), length, 1); });
    group.sync();
    return data.to_host() == ramp();
  });
  CHECK(sites.needed_waits == 1);
}

TEST_CASE("faults in adopting, syncing and destroying an array", "[SIM-29][SIM-30]") {
  const fault_sites adopting = check_faults([](place_group& group, const attempt& attempt) {
    real_list outside(length);
    real_array target = allocate(group, length, backing::separate, 1);
    const real_array source = pending_ramp(group, length, backing::separate, 2);
    attempt([&] {
      real_array view = real_array::adopt(group, {{outside.data(), length, 1}});
      copy_between(source, view, blocking::no);
      copy_between(view, target, blocking::no);
    });
    return target.to_host() == ramp();
  });
  CHECK(adopting.needed_waits > 0);
  const auto check_ending = [](backing kind, const std::function<void(real_array&)>& end_uses) {
    const fault_sites sites = check_faults([&](place_group& group, const attempt& attempt) {
      real_array source = pending_ramp(group, length, kind, 1);
      real_array target = allocate(group, {5, 20, 5}, backing::separate, 2);
      copy_between(source, target, blocking::no);
      attempt([&] { end_uses(source); });
      return target.to_host() == ramp();
    });
    CHECK(sites.needed_waits > 0);
  };
  for (const backing kind : backings) {
    check_ending(kind, [](real_array& source) { source = {}; });
    check_ending(kind, [](real_array& source) {
      source.sync();
      const array_shard<double> first = source.shard(0);
      enqueue_ramp(first.stream, first.data, first.size, 100);
    });
  }
}

TEST_CASE("faults in ordering a scalar", "[SIM-29][SIM-30]") {
  const fault_sites sites = check_faults([](place_group& group, const attempt& attempt) {
    device_scalar<double> scalar(group, 1);
    const stream own = group.make_stream(1);
    attempt([&] {
      scalar.join_into(own);
      enqueue_ramp(own, scalar.data(), 1, 2);
      scalar.fork_from(own);
      scalar.sync();
    });
    enqueue_ramp(group.stream(2), scalar.data(), 1, 3);
    group.sync();
    return scalar.get() == 3;
  });
  CHECK(sites.needed_waits == 2);
}

TEST_CASE("faults in ordering a replica", "[SIM-29][SIM-30]") {
  const fault_sites sites = check_faults([](place_group& group, const attempt& attempt) {
    const real_array source = pending_ramp(group, length, backing::separate, 1);
    replicated_array replica(group, source);
    const stream own = group.make_stream(1);
    double seen = 0;
    const auto peek = [&] {
      const array_shard<const double> copy = replica.on(2);
      launch(
          own, "peek", 1, [&seen, last = copy.data + length - 1](std::size_t) { seen += *last; },
          reads(copy));
    };
    attempt([&] {
      own.sync();
      seen = 0;
      replica.join_into(own);
      peek();
      replica.fork_from(own);
      replica.refresh(source);
      replica.sync();
    });
    peek();  // Nothing but the sync orders this after the refresh.
    group.sync();
    return seen == 2 * ramp().back();
  });
  CHECK(sites.needed_waits >= 2);
}

}  // namespace
}  // namespace sharded::test
