#include <sharded/sharded.hpp>

#include "tests/sim/ramps.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/faults.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>

namespace sharded::test {
namespace {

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
  const auto check_product = [](const auto& multiply) {
    const fault_sites sites = check_faults([&](place_group& group, const attempt& attempt) {
      const sharded_csr<double> matrix(group, lower_triangle());
      real_array x = pending_ramp(group, {length, 0, 0}, backing::separate, 1);
      real_array y = allocate(group, {length, 0, 0}, backing::separate, 1);
      const stream own = x.shard(0).stream;
      attempt([&] {
        matrix.fork_from(own);
        multiply(group, matrix, x.shard(0).data, y.shard(0).data);
        matrix.join_into(own);
      });
      return y.to_host() == triangle_times_ramp();
    });
    CHECK(sites.waits >= 6);
    CHECK(sites.needed_waits > 0);
  };
  check_product([](auto& group, auto& matrix, double* x, double* y) { spmv(group, matrix, x, y); });
  check_product(
      [](auto& group, auto& matrix, double* x, double* y) { spmm(group, matrix, x, y, 1); });
}

TEST_CASE("faults in preparing an SpMV", "[SIM-29][SIM-30]") {
  for (const backing kind : backings) {
    const fault_sites sites = check_faults([kind](place_group& group, const attempt& attempt) {
      const sharded_csr<double> matrix(group, lower_triangle());
      const real_array x = pending_ramp(group, length, kind, 1);
      real_array y = pending_ramp(group, {1, 0, 29}, kind, 2);
      attempt([&] { prepare(group, matrix, x, y); });
      spmv(group, matrix, x, y, 1.0, 2.0);
      return y.to_host() == triangle_times_ramp(2);
    });
    CHECK(sites.allocations > 0);
  }
}

TEST_CASE("faults in refreshing a replica that a product is reading", "[SIM-29][SIM-30]") {
  for (const backing kind : backings) {
    const fault_sites sites = check_faults([kind](place_group& group, const attempt& attempt) {
      const sharded_csr<double> matrix(group, lower_triangle());
      const real_array first = pending_ramp(group, length, kind, 1);
      replicated_array replica(group, first, {.color = 2});
      real_array y = matrix.make_row_partitioned();
      prepare(group, matrix, replica, y);
      spmv(group, matrix, replica, y);
      const real_array second = pending_ramp(group, {5, 20, 5}, kind, 3, 100);
      attempt([&] { replica.refresh(second); });
      const array_shard<const double> copy = replica.on(1);
      real_list refreshed(length);
      launch(
          copy.stream, "read back", length,
          [&refreshed, from = copy.data](std::size_t i) { refreshed[i] = from[i]; }, reads(copy));
      group.sync();
      return y.to_host() == triangle_times_ramp() && refreshed == ramp(100);
    });
    CHECK(sites.needed_waits > 0);
  }
}

TEST_CASE("faults in row norms that add up repeats", "[SIM-29][SIM-30]") {
  host_csr<double> host = lower_triangle();
  std::ranges::fill(host.colinds, 0);
  real_list lengths(length);
  std::iota(lengths.begin(), lengths.end(), 1);
  const fault_sites sites = check_faults([&](place_group& group, const attempt& attempt) {
    const sharded_csr<double> matrix(group, host, {.color = 1});
    real_array out = real_array::allocate(group, length);
    attempt([&] { row_norms(group, matrix, out); });
    return out.to_host() == lengths;
  });
  CHECK((sites.allocations > 0 && sites.submits > 0));
}

TEST_CASE("faults in rebalancing for an SpMM", "[SIM-29][SIM-30]") {
  const fault_sites sites = check_faults([](place_group& group, const attempt& attempt) {
    sharded_csr<double> matrix(group, lower_triangle(), {.boundaries = {1, 2}});
    const real_array x = pending_ramp(group, length, backing::contiguous, 1);
    real_array B = real_array::allocate_contiguous(group, 2 * length);
    fill(group, B, 1, blocking::no);
    rebalance_report report;
    attempt(
        [&] { report = rebalance(group, matrix, B, {.n_cols = 2, .rounds = 2, .min_gain = 0}); });
    return matrix.boundaries() == report.after().boundaries && multiplies_right(group, matrix, x);
  });
  CHECK(sites.allocations > 0);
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
