#include <sharded/sharded.hpp>

#include "runtime/group_state.hpp"
#include "tests/sim/ramps.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/faults.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace sharded::test {
namespace {

TEST_CASE("faults in launches and waits", "[SIM-29][SIM-30]") {
  const fault_sites sites = check_faults([](place_group& group, const attempt& attempt) {
    real_array data = real_array::allocate_contiguous(group, {length, 0, 0});
    double* const first = data.contiguous_data();
    const stream producer = group.make_stream(1);
    const stream consumer = data.shard(0).stream;
    attempt([&] {
      make_stream_wait_for(producer, consumer);  // Needed only by a retry.
      enqueue_ramp(producer, first, length, 0);
      consumer.wait(producer.record());
      const auto add_one = [first] { std::for_each_n(first, length, [](double& v) { ++v; }); };
      launch(consumer, "add one", add_one, [](native_stream) {}, updates(first, length));
    });
    return data.to_host() == ramp();
  });
  // Known by inspection, which checks the harness itself.
  CHECK(size_list{sites.allocations, sites.submits, sites.waits, sites.needed_waits} ==
        size_list{0, 2, 2, 1});
}

TEST_CASE("the harness finds a leak, and a retry that goes wrong", "[SIM-29]") {
  std::vector<std::string> problems;
  try_faults(
      [](place_group& group, const attempt& attempt) {
        const place_memory_resource memory(group, 0);
        int tries = 0;
        attempt([&] {
          ++tries;
          void* const unguarded = memory.allocate_sync(1);
          memory.deallocate_sync(memory.allocate_sync(1), 1);
          memory.deallocate_sync(unguarded, 1);
        });
        return tries == 1;
      },
      problems);
  REQUIRE(problems.size() == 2);
  CHECK(problems[0] == "failing allocation 1: the result is wrong");
  CHECK(problems[1].starts_with("failing allocation 2: sharded: leak"));
}

TEST_CASE("a failed allocation is got over by reclaiming a retired range", "[SIM-36]") {
  int tries = 0;
  const fault_sites sites = check_faults([&tries](place_group& group, const attempt& attempt) {
    static_cast<void>(pending_ramp(group, length, backing::contiguous, 0));
    attempt([&] {
      ++tries;
      static_cast<void>(real_array::allocate(group, {length, 0, 0}));
    });
    return true;
  });
  CHECK(sites.allocations == 1);
  CHECK(tries == 2);  // Once with no fault, and once with it.
}

TEST_CASE("the harness finds a failed allocation that throws nothing", "[SIM-36]") {
  std::vector<std::string> problems;
  try_faults(
      [](place_group& group, const attempt& attempt) {
        attempt([&] { detail::quietly([&] { static_cast<void>(device_scalar<double>(group)); }); });
        return true;
      },
      problems);
  CHECK(problems == std::vector<std::string>{"failing allocation 1: nothing was thrown"});
}

}  // namespace
}  // namespace sharded::test
