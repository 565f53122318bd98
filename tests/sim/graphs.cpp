#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/io/generators.hpp>
#include <sharded/places/launch.hpp>
#include <sharded/places/memory_resource.hpp>
#include <sharded/places/place_group.hpp>
#include <sharded/sparse/spmv.hpp>

#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"

namespace sharded::test::graphs {
namespace {

using array = sharded_array<double>;

void touch(const stream& on, std::string_view label, const detail::memory_access& access) {
  launch(on, label, 0, [](std::size_t) {}, access);
}

void check_report(std::initializer_list<std::string_view> words,
                  const std::function<void()>& call) {
  check_throws(error_code::hazard, words, call);
}

TEST_CASE("a missing wait inside a graph is a hazard", "[CAP-30]") {
  const place_group group = place_group::simulated(2);
  array a = array::allocate(group, 8);
  const auto record = [&](bool waits) {
    return capture(group, [&] {
      touch(group.stream(0), "produce", writes(a.shard(0)));
      if (waits) {
        make_stream_wait_for(group.stream(1), group.stream(0));
      }
      touch(group.stream(1), "consume", reads(a.shard(0)));
    });
  };
  record(true).launch();
  check_report({"read after write", "produce", "consume", "color 0 in a graph", "graphs.cpp"},
               [&] { record(false).launch(); });
  group.check();
}

TEST_CASE("a caller's graph races what it is not ordered with", "[CAP-30]") {
  const place_group group = place_group::simulated(2);
  array a = array::allocate(group, 8);
  group.sync();
  const stream one = group.make_stream(0);
  const stream two = group.make_stream(1);
  const auto record = [&](std::string_view label) {
    begin_capture(one);
    touch(one, label, writes(a.shard(0)));
    return end_capture(one);
  };
  const graph first = record("first");
  const graph second = record("second");
  first.launch(one);
  first.launch(two);  // Launches of one graph never overlap.
  check_report({"write after write", "first", "second"}, [&] { second.launch(one); });
  check_report({"write after write", "first", "fill"}, [&] { fill(group, a, 1); });
  a.fork_from(two);
  fill(group, a, 1);
  a = {};
  check_report({"use after free", "first"}, [&] { first.launch(one); });
}

TEST_CASE("the memory of a graph is checked as any is", "[CAP-30]") {
  const place_group group = place_group::simulated(2);
  const place_memory_resource pool(group, 0);
  const stream one = group.make_stream(0);
  const stream two = group.make_stream(0);
  begin_capture(one);
  const std::span memory(static_cast<double*>(pool.allocate(one, 64)), 8);
  touch(one, "half", writes(memory.first(4)));
  const graph work = end_capture(one);
  check_report({"use after free"}, [&] { touch(one, "too early", writes(memory)); });
  work.launch(one);
  check_report({"nothing wrote"}, [&] { touch(one, "all", reads(memory)); });
  make_stream_wait_for(two, one);
  pool.deallocate(two, memory.data(), 64);
  check_report({"deallocate", "allocate"}, [&] { work.launch(one); });
  work.launch(two);
  pool.deallocate(two, memory.data(), 64);
  group.check();
}

TEST_CASE("each launch checks that a replica is fresh", "[CAP-31]") {
  const place_group group = place_group::simulated(2);
  const sharded_csr matrix(group, generate_matrix<double>("gen:poisson5:4"));
  array x = upload(group, std::vector(matrix.cols(), 1.0));
  array y = matrix.make_row_partitioned();
  replicated_array replica(group, x);
  prepare(group, matrix, replica, y);
  const graph whole = capture(group, [&] {
    fill(group, x, 2, blocking::no);
    replica.refresh(x);
    spmv(group, matrix, replica, y);
  });
  const graph product = capture(group, [&] { spmv(group, matrix, replica, y); });
  whole.launch();
  whole.launch();
  spmv(group, matrix, replica, y);
  product.launch();
  fill(group, x, 3);
  check_report({"replica", "fill"}, [&] { product.launch(); });
  replica.refresh(x);
  product.launch();
  group.check();
}

TEST_CASE("a fault during a capture or a launch leaks nothing", "[CAP-32]") {
  for (const auto kind : {&sim::faults::fail_allocation, &sim::faults::fail_submit}) {
    std::size_t strike = 0;
    for (bool struck = true; struck;) {
      const place_group group = place_group::simulated(3);
      array a = array::allocate(group, 100);
      device_scalar<double> total(group);
      const std::size_t before = bytes_in_use(group);
      const auto run = [&] {
        capture(group, [&] {
          fill(group, a, 2, blocking::no);
          sum_into(group, a, total);
        }).launch();
      };
      sim::faults faults;
      faults.*kind = ++strike;
      sim::inject(group, faults);
      try {
        run();
        struck = false;
      } catch (const error&) {
        run();
      }
      sim::inject(group, {});
      CHECK(total.get() == 200);
      CHECK(bytes_in_use(group) == before);
      group.check();
    }
    CHECK(strike > 1);
  }
}

TEST_CASE("launches back to back add no waits", "[CAP-33]") {
  const place_group group = place_group::simulated(3);
  array a = array::allocate(group, 100);
  const graph work = capture(group, [&] { fill(group, a, 2, blocking::no); });
  const std::size_t at_first = sim::counts(group).waits;
  work.launch();
  const std::size_t waits = sim::counts(group).waits;
  CHECK(waits > at_first);
  work.launch();
  work.launch();
  CHECK(sim::counts(group).waits == waits);
}

}  // namespace
}  // namespace sharded::test::graphs
