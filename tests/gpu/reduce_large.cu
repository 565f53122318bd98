#include <sharded/algorithm/count.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/min_max.hpp>
#include <sharded/algorithm/reduce.hpp>
#include <sharded/algorithm/sum.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/groups.hpp"

namespace sharded::test {
namespace {

constexpr std::size_t size = (std::size_t{1} << 32U) + 1'234'567;

/// Ones, then twos from index 2^32, and a last element that is greater still.
struct sample_at {
  SHARDED_FN std::uint8_t operator()(std::size_t i) const {
    return static_cast<std::uint8_t>(i == size - 1 ? 200 : 1 + (i >> 32U));
  }
};

struct interval {
  std::size_t begin;
  std::size_t end;
  std::size_t total;
};

struct interval_at {
  SHARDED_FN interval operator()(std::uint8_t value, std::size_t i) const {
    return {i, i + 1, value};
  }
};

/// Intervals that do not meet lose their total.
struct concatenate {
  SHARDED_FN interval operator()(const interval& a, const interval& b) const {
    return {a.begin, b.end, a.end == b.begin ? a.total + b.total : 0};
  }
};

}  // namespace

TEST_CASE("one shard of more than 2^32 elements", "[RED-20][serial]") {
  with_group(2, [](const place_group& group) {
    auto x = sharded_array<std::uint8_t>::allocate(group, std::vector<std::size_t>{3, size - 3});
    tabulate(group, x, sample_at{});
    const std::size_t ones = std::size_t{1} << 32U;
    const std::size_t twos = size - ones - 1;
    const std::size_t total = ones + (2 * twos) + 200;

    const interval all = transform_reduce(group, zip(reads(x), global_index), interval{0, 0, 0},
                                          concatenate{}, interval_at{});
    CHECK(all.end == size);
    CHECK(all.total == total);
    CHECK(sum(group, x) == total % 256);
    CHECK(max(group, x) == 200);
    CHECK(count(group, x, 1) == ones);
    CHECK(histogram_even(group, x, 0, 300, 3) == std::vector<std::size_t>{size - 1, 0, 1});
    CHECK(histogram_even(group, x, 1, 3, 2) == std::vector<std::size_t>{ones, twos});
  });
}

}  // namespace sharded::test
