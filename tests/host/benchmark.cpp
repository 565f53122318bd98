#include "bench/sparse/sweep.hpp"
#include "bench/sparse/targets.hpp"
#include "tests/support/catch.hpp"

#include <limits>

namespace sharded::test {
namespace {

using bench::figure;
using bench::statistic;
using bench::verdict;
using bench::workload;

bench::measurement row_with_speedup(workload work, double speedup, std::string variant = {}) {
  return {.work = work,
          .matrix = "a",
          .variant = std::move(variant),
          .figures = {{figure::speedup, speedup}}};
}

TEST_CASE("a target is judged on its own rows", "[BENCH-1]") {
  const std::vector rows{row_with_speedup(workload::tiled, 1, "one"),
                         row_with_speedup(workload::tiled, 4, "other"),
                         row_with_speedup(workload::spmm, 0.1)};
  const auto outcome = [&](statistic over, double limit, std::string_view variant = {}) {
    return judge({workload::tiled, over, figure::speedup, limit, variant}, rows).outcome;
  };
  CHECK(outcome(statistic::geometric_mean, 1.99) == verdict::met);
  CHECK(outcome(statistic::geometric_mean, 2.01) == verdict::missed);
  CHECK(outcome(statistic::minimum, 1) == verdict::met);
  CHECK(outcome(statistic::minimum, 1.01) == verdict::missed);
  CHECK(outcome(statistic::maximum, 4) == verdict::met);
  CHECK(outcome(statistic::maximum, 3.99) == verdict::missed);
  CHECK(outcome(statistic::minimum, 4, "oth") == verdict::met);
  CHECK(outcome(statistic::minimum, 4, "absent") == verdict::not_run);
}

TEST_CASE("a miss, an error or a lost figure fails the benchmark", "[BENCH-1]") {
  const bench::target goal{workload::tiled, statistic::minimum, figure::speedup, 1};
  std::vector rows{row_with_speedup(workload::tiled, 9), row_with_speedup(workload::tiled, 9)};
  REQUIRE(bench::all_is_well(rows));
  verdict expected = verdict::failed;
  SECTION("a miss") {
    rows[1].figures[figure::speedup] = 0.9;
    expected = verdict::missed;
    CHECK_FALSE(bench::all_is_well(rows));
  }
  SECTION("an error") {
    rows[1].errors.emplace_back("wrong");
    CHECK_FALSE(bench::all_is_well(rows));
  }
  SECTION("not a number") {
    rows[1].figures[figure::speedup] = std::numeric_limits<double>::quiet_NaN();
    CHECK_FALSE(bench::all_is_well(rows));
  }
  SECTION("no figure at all") {
    rows[0].figures.clear();
    rows[1].figures.clear();
    CHECK_FALSE(bench::all_is_well(rows));
  }
  CHECK(judge(goal, rows).outcome == expected);
}

TEST_CASE("the sweep finds the best split to the nearest percent", "[BENCH-2]") {
  for (int percent = 1; percent < 100; ++percent) {
    const double best = percent / 100.0;
    // The slower shard decides, so the two sides of the best split have different slopes.
    const std::vector<bench::split_time> times = bench::sweep_splits(
        [best](double share) { return std::max(share / best, (1 - share) / (1 - best)); });
    CHECK(bench::fastest(times).share == best);
  }
}

TEST_CASE("a share of the nonzeros gives a row border", "[BENCH-2]") {
  const std::vector<std::int64_t> offsets{0, 10, 10, 60, 100};
  CHECK(bench::boundary_at(offsets, 0.1) == 1);
  CHECK(bench::boundary_at(offsets, 0.11) == 3);
  CHECK(bench::boundary_at(offsets, 0.99) == 4);
  CHECK(bench::share_before(offsets, 3) == 0.6);
}

}  // namespace
}  // namespace sharded::test
