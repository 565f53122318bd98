#include "tests/support/faults.hpp"

#include <sharded/places/quietly.hpp>
#include <sharded/sharded.hpp>

#include "tests/support/catch.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <optional>

namespace sharded::test {
namespace {

using real_array = sharded_array<double>;
using real_list = std::vector<double>;
using size_list = std::vector<std::size_t>;

constexpr std::size_t length = 30;
constexpr std::array backings{backing::separate, backing::contiguous};

real_list ramp(double first = 1) {
  real_list all(length);
  std::iota(all.begin(), all.end(), first);
  return all;
}

real_array allocate(const place_group& group, const shard_layout& layout, backing kind,
                    std::size_t color) {
  return kind == backing::separate
             ? real_array::allocate(group, layout, {.color = color})
             : real_array::allocate_contiguous(group, layout, {.color = color});
}

void enqueue_ramp(const stream& on, double* data, std::size_t count, double first) {
  launch(
      on, "ramp", count, [=](std::size_t i) { data[i] = first + static_cast<double>(i); },
      writes(data, count));
}

// A ramp that is still being written, so that whatever uses it from another stream must wait.
real_array pending_ramp(const place_group& group, const shard_layout& layout, backing kind,
                        std::size_t color, double first = 1) {
  real_array staged = allocate(group, layout, backing::separate, color);
  for (std::size_t i = 0; i < staged.shard_count(); ++i) {
    const array_shard<double> shard = staged.shard(i);
    enqueue_ramp(shard.stream, shard.data, shard.size,
                 first + static_cast<double>(shard.global_offset));
  }
  real_array result = allocate(group, layout, kind, color);
  copy_between(staged, result, blocking::no);
  return result;
}

// Row i sums the first i + 1 elements, so rows differ in cost and every sum is exact.
host_csr<double> lower_triangle() {
  host_csr<double> matrix{.rows = length, .cols = length, .offsets = {0}};
  for (std::int32_t row = 0; row < static_cast<std::int32_t>(length); ++row) {
    for (std::int32_t column = 0; column <= row; ++column) {
      matrix.colinds.push_back(column);
    }
    matrix.offsets.push_back(std::ssize(matrix.colinds));
  }
  matrix.values.assign(matrix.colinds.size(), 1);
  return matrix;
}

real_list triangle_times_ramp(double added = 0) {
  real_list sums = ramp();
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  std::ranges::transform(sums, ramp(), sums.begin(),
                         [added](double sum, double old) { return sum + added * old; });
  return sums;
}

bool multiplies_right(const place_group& group, const sharded_csr<double>& matrix,
                      const real_array& x) {
  real_array y = matrix.make_row_partitioned();
  spmv(group, matrix, x, y);
  return y.to_host() == triangle_times_ramp();
}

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
      launch(consumer, "twin", add_one, [](native_stream) {}, updates(first, length));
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

TEST_CASE("faults in building a matrix from spans", "[SIM-29]") {
  const host_csr<double> host = lower_triangle();
  const auto check_offsets = [&host](const auto& offsets) {
    const fault_sites sites = check_faults([&](place_group& group, const attempt& attempt) {
      std::optional<sharded_csr<double>> matrix;
      attempt([&] { matrix.emplace(group, length, length, offsets, host.colinds, host.values); });
      return matrix && matrix->to_host() == host;
    });
    CHECK(sites.allocations > 0);
  };
  check_offsets(host.offsets);
  check_offsets(std::vector<std::int32_t>(host.offsets.begin(), host.offsets.end()));
}

TEST_CASE("faults in a matrix's vectors, plans and sync", "[SIM-29][SIM-30]") {
  for (const backing kind : backings) {
    const fault_sites sites = check_faults([kind](place_group& group, const attempt& attempt) {
      sharded_csr<double> matrix(group, lower_triangle());
      const real_array x = pending_ramp(group, length, backing::contiguous, 1);
      real_array y;
      attempt([&] {
        y = matrix.make_row_partitioned(1, kind);
        spmv(group, matrix, x, y);
        matrix.drop_plans();
        spmv(group, matrix, x, y);
        matrix.sync();
      });
      // Nothing but the sync orders this after the product.
      launch(group.make_stream(1), "peek", 1, [](std::size_t) {}, reads(y.shard(0)));
      group.sync();
      return y.to_host() == triangle_times_ramp();
    });
    CHECK(sites.allocations > 0);
    CHECK(sites.needed_waits > 0);
  }
}

TEST_CASE("faults in building, moving and reading back a matrix", "[SIM-29][SIM-30]") {
  const host_csr<double> host = lower_triangle();
  for (const backing kind : backings) {
    const fault_sites building = check_faults([&](place_group& group, const attempt& attempt) {
      std::unique_ptr<sharded_csr<double>> matrix;
      attempt([&] {
        matrix = std::make_unique<sharded_csr<double>>(group, host, csr_options{.backing = kind});
      });
      return multiplies_right(group, *matrix, pending_ramp(group, length, backing::contiguous, 0));
    });
    CHECK(building.submits == 9);
    const fault_sites moving = check_faults([&](place_group& group, const attempt& attempt) {
      sharded_csr<double> matrix(group, host, {.backing = kind});
      const real_array x = pending_ramp(group, length, backing::contiguous, 0);
      real_array y = matrix.make_row_partitioned();
      spmv(group, matrix, x, y);
      std::vector<std::int32_t> colinds;
      attempt([&] {
        matrix.repartition(group, {2, 4});
        colinds = matrix.to_host().colinds;
      });
      return colinds == host.colinds && y.to_host() == triangle_times_ramp() &&
             multiplies_right(group, matrix, x);
    });
    CHECK(moving.allocations > 0);
  }
}

TEST_CASE("faults in a product, with each layout of its operands", "[SIM-29][SIM-30]") {
  const host_csr<double> host = lower_triangle();
  const auto check_layout = [&host](backing x_kind, backing y_kind, const size_list& y_sizes,
                                    double beta) {
    const fault_sites sites = check_faults([&](place_group& group, const attempt& attempt) {
      const sharded_csr<double> matrix(group, host, {.boundaries = {10, 20}});
      const real_array source = pending_ramp(group, {5, 20, 5}, x_kind, 1);
      real_array x = real_array::allocate_like(source);
      const real_array old = pending_ramp(group, y_sizes, y_kind, 2);
      real_array y = real_array::allocate_like(old);
      attempt([&] {
        // The first product plans, which blocks. The second meets work in flight.
        for (int product = 0; product < 2; ++product) {
          copy_between(source, x, blocking::no);
          copy_between(old, y, blocking::no);
          spmv(group, matrix, x, y, 1.0, beta);
        }
      });
      x.copy_from_host(ramp(100));
      return y.to_host() == triangle_times_ramp(beta);
    });
    CHECK(sites.needed_waits > 0);
  };
  for (const backing x_kind : backings) {
    check_layout(x_kind, backing::separate, {10, 10, 10}, 0);
    check_layout(x_kind, backing::separate, {15, 0, 15}, 2);
    check_layout(x_kind, backing::contiguous, {15, 0, 15}, 2);
  }
}

TEST_CASE("faults in a product on pointers", "[SIM-29][SIM-30]") {
  const fault_sites sites = check_faults([](place_group& group, const attempt& attempt) {
    const sharded_csr<double> matrix(group, lower_triangle());
    real_array x = pending_ramp(group, {length, 0, 0}, backing::separate, 1);
    real_array y = allocate(group, {length, 0, 0}, backing::separate, 1);
    const stream own = x.shard(0).stream;
    attempt([&] {
      matrix.fork_from(own);
      spmv(group, matrix, x.shard(0).data, y.shard(0).data);
      matrix.join_into(own);
    });
    return y.to_host() == triangle_times_ramp();
  });
  CHECK(sites.waits >= 6);
  CHECK(sites.needed_waits > 0);
}

TEST_CASE("faults in timing and rebalancing", "[SIM-29][SIM-30]") {
  const host_csr<double> host = lower_triangle();
  for (const backing kind : backings) {
    const fault_sites timing = check_faults([&](place_group& group, const attempt& attempt) {
      const sharded_csr<double> matrix(group, host);
      const real_array x = pending_ramp(group, length, kind, 1);
      split_timing times;
      attempt([&] { times = spmv_shard_times(group, matrix, x); });
      return std::ranges::min(times.shard_seconds) > 0 && multiplies_right(group, matrix, x);
    });
    CHECK(timing.submits >= 6);
    std::size_t unchanged = 0;
    const fault_sites moving = check_faults([&](place_group& group, const attempt& attempt) {
      const size_list lopsided{1, 2};
      sharded_csr<double> matrix(group, host, {.boundaries = lopsided, .backing = kind});
      const real_array x = pending_ramp(group, length, backing::contiguous, 1);
      rebalance_report report;
      attempt([&] {
        CHECK(matrix.boundaries() == lopsided);
        report = rebalance(group, matrix, x, {.rounds = 2, .min_gain = 0});
      });
      unchanged += report.changed() ? 0U : 1U;
      return matrix.boundaries() == report.after().boundaries && multiplies_right(group, matrix, x);
    });
    CHECK(moving.allocations > timing.allocations);
    // Without its wait for the slow shard, the stopwatch finds the old split fast enough.
    CHECK(unchanged <= 1);
  }
}

}  // namespace
}  // namespace sharded::test
