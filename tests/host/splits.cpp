#include <sharded/sparse/sharded_csr.hpp>

#include "core/split.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/property.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace sharded::test {
namespace {

using cuts = std::vector<std::size_t>;
constexpr auto time_balanced = sharded_csr<double>::time_balanced_boundaries;

/// One drawn measurement.
struct measurement {
  std::vector<std::size_t> lengths = draw_row_lengths();
  std::vector<std::int64_t> offsets = offsets_of(lengths);
  cuts boundaries = draw_cuts(lengths.size(), draw(1, 8));
  std::vector<double> seconds = draw_times(boundaries.size() + 1);

  static std::vector<double> draw_times(std::size_t count) {
    std::vector<double> times = random_values<double>(count, draw_seed());
    const bool round = draw(0, 1) == 0;  // Round times make ties.
    for (double& time : times) {
      time = round ? static_cast<double>(draw(0, 4)) : std::abs(time);
    }
    return times;
  }

  [[nodiscard]] std::size_t start_of(std::size_t shard, const cuts& split) const {
    if (shard == 0) {
      return 0;
    }
    return shard > split.size() ? lengths.size() : split[shard - 1];
  }

  /// Each row's share of its old shard's time.
  [[nodiscard]] std::vector<double> row_costs() const {
    std::vector<double> costs;
    for (std::size_t shard = 0; shard < seconds.size(); ++shard) {
      const std::size_t first = start_of(shard, boundaries);
      const std::size_t last = start_of(shard + 1, boundaries);
      const auto nnz = static_cast<double>(offsets[last] - offsets[first]);
      for (std::size_t row = first; row < last; ++row) {
        costs.push_back(nnz == 0 ? seconds[shard] / static_cast<double>(last - first)
                                 : seconds[shard] * static_cast<double>(lengths[row]) / nnz);
      }
    }
    return costs;
  }

  /// Whether the split covers the rows in order, with each share within the dearest row of the
  /// mean.
  [[nodiscard]] bool is_balanced(const std::vector<double>& costs, const cuts& split) const {
    if (split.size() != boundaries.size() || !std::ranges::is_sorted(split) ||
        (!split.empty() && split.back() > lengths.size())) {
      return false;
    }
    const double dearest = costs.empty() ? 0 : std::ranges::max(costs);
    const double mean =
        std::accumulate(costs.begin(), costs.end(), 0.0) / static_cast<double>(seconds.size());
    for (std::size_t shard = 0; shard < seconds.size(); ++shard) {
      const double share = std::accumulate(costs.data() + start_of(shard, split),
                                           costs.data() + start_of(shard + 1, split), 0.0);
      if (std::abs(share - mean) > dearest + (1e-12 * mean)) {
        return false;
      }
    }
    return true;
  }
};

TEST_CASE("the default split balances nonzeros", "[CSR-1]") {
  check_property(
      [] {
        const measurement drawn;
        const cuts split = detail::nnz_balanced_boundaries(drawn.offsets, drawn.seconds.size());
        PROPERTY_ASSERT(drawn.is_balanced({drawn.lengths.begin(), drawn.lengths.end()}, split));
      },
      500);
  CHECK(detail::nnz_balanced_boundaries(offsets_of({6, 1, 1, 1, 1, 1, 1}), 2) == cuts{1});
  CHECK(detail::nnz_balanced_boundaries(offsets_of({0, 0, 0, 0, 0, 0}), 3) == cuts{2, 4});
}

TEST_CASE("time-balanced boundaries of worked examples", "[BAL-1]") {
  const std::vector<std::int64_t> even = offsets_of(std::vector<std::size_t>(12, 2));
  CHECK(time_balanced(even, {6}, {1, 1}) == cuts{6});
  // Rows cost 1/2 and 1/6; half of 4 is four dear rows.
  CHECK(time_balanced(even, {6}, {3, 1}) == cuts{4});
  CHECK(time_balanced(even, {6}, {1, 3}) == cuts{8});
  // Rows cost 1/4, 1/4 and 1; thirds of 6 end after eight cheap rows and two dear ones.
  CHECK(time_balanced(even, {4, 8}, {1, 1, 4}) == cuts{8, 10});
  // Time follows nonzeros inside a shard: rows cost 6, 1, 1 and 2, 2.
  CHECK(time_balanced(offsets_of({6, 1, 1, 1, 1}), {3}, {8, 4}) == cuts{1});
  // An empty shard's time is dropped, and it gets its share of the rows.
  CHECK(time_balanced(even, {0}, {100, 1}) == cuts{6});
  // A shard of empty rows spreads its time over its rows: they cost 3 each, the last rows 2.
  CHECK(time_balanced(offsets_of({0, 0, 0, 0, 1, 1, 1}), {4}, {12, 6}) == cuts{3});
  CHECK(time_balanced(even, {5}, {0, 0}) == cuts{5});
  CHECK(time_balanced(even, {}, {1}).empty());
  constexpr double huge = std::numeric_limits<double>::max();
  CHECK(time_balanced(even, {6}, {huge, huge}) == cuts{6});
}

TEST_CASE("the unit of time does not matter", "[BAL-2]") {
  check_property(
      [] {
        const measurement drawn;
        const int exponent = static_cast<int>(draw(0, 1200)) - 600;
        std::vector<double> scaled = drawn.seconds;
        for (double& time : scaled) {
          time = std::ldexp(time, exponent);
        }
        PROPERTY_ASSERT(time_balanced(drawn.offsets, drawn.boundaries, scaled) ==
                        time_balanced(drawn.offsets, drawn.boundaries, drawn.seconds));
      },
      500);
}

TEST_CASE("predicted times are level", "[BAL-3]") {
  check_property(
      [] {
        const measurement drawn;
        PROPERTY_ASSERT(drawn.is_balanced(
            drawn.row_costs(), time_balanced(drawn.offsets, drawn.boundaries, drawn.seconds)));
      },
      500);
}

TEST_CASE("a slower shard draws the cuts toward it", "[BAL-4]") {
  std::size_t moved = 0;
  check_property(
      [&moved] {
        const measurement drawn;
        const std::size_t slow = draw(0, drawn.seconds.size() - 1);
        std::vector<double> slower = drawn.seconds;
        slower[slow] = draw(0, 1) == 0 ? std::nextafter(slower[slow], 100.0)
                                       : slower[slow] + static_cast<double>(draw(1, 9));
        const std::vector<double> costs = drawn.row_costs();
        if (std::accumulate(costs.begin(), costs.end(), 0.0) == 0) {
          return;  // With no time taken there are no new cuts: the old ones stay.
        }
        const cuts before = time_balanced(drawn.offsets, drawn.boundaries, drawn.seconds);
        const cuts after = time_balanced(drawn.offsets, drawn.boundaries, slower);
        for (std::size_t i = 0; i < before.size(); ++i) {
          const bool left = before[i] < drawn.start_of(slow, drawn.boundaries);
          const bool right = before[i] > drawn.start_of(slow + 1, drawn.boundaries);
          PROPERTY_ASSERT(!left || after[i] >= before[i]);
          PROPERTY_ASSERT(!right || after[i] <= before[i]);
          moved += (left || right) && after[i] != before[i] ? 1U : 0U;
        }
      },
      2000);
  CHECK(moved > 50);
}

TEST_CASE("a bad measurement is refused", "[BAL-5]") {
  const std::vector<std::int64_t> offsets = offsets_of({1, 1, 1, 1});
  const auto with = [&](const cuts& boundaries, const std::vector<double>& seconds) {
    return [=] { static_cast<void>(time_balanced(offsets, boundaries, seconds)); };
  };
  CHECK_NOTHROW(with({2}, {1, 2})());
  check_refused({"shard 1", "nan"}, with({2}, {1, std::nan("")}));
  check_refused({"shard 0", "-1"}, with({2}, {-1, 1}));
  check_refused({"shard 1", "inf"}, with({2}, {1, std::numeric_limits<double>::infinity()}));
  check_refused({"2 shards", "3 times"}, with({2}, {1, 1, 1}));
  check_refused({"boundary 0", "row 5"}, with({5}, {1, 1}));
  check_refused({"offsets[2]"}, [] {
    static_cast<void>(time_balanced(std::vector<std::int64_t>{0, 2, 1}, {1}, {1, 1}));
  });
}

TEST_CASE("granules cover a contiguous range", "[ARR-14]") {
  check_property([] {
    const std::size_t granule = std::size_t{1} << draw(1, 6);
    const std::size_t total = draw(0, 400);
    std::vector<detail::granule_run> shards;
    std::vector<std::size_t> ends;
    for (const std::size_t bytes : draw_sizes(total, draw(1, 6))) {
      ends.push_back((ends.empty() ? 0 : ends.back()) + bytes);
      shards.push_back({.place = shards.size(), .bytes = bytes});
    }
    std::size_t covered = 0;
    for (const detail::granule_run& run : detail::round_to_granules(shards, granule)) {
      covered += run.bytes;
      const std::size_t end = ends[run.place];
      PROPERTY_ASSERT(run.bytes != 0 && run.bytes % granule == 0 && shards[run.place].bytes != 0);
      PROPERTY_ASSERT(end == total ||
                      std::max(end, covered) - std::min(end, covered) <= granule / 2);
    }
    PROPERTY_ASSERT(covered >= total && covered < total + granule);
  });
}

}  // namespace
}  // namespace sharded::test
