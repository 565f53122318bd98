#include <sharded/algorithm/count.hpp>
#include <sharded/algorithm/min_max.hpp>
#include <sharded/algorithm/reduce.hpp>
#include <sharded/algorithm/sum.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/faults.hpp"
#include "tests/support/groups.hpp"

#include <utility>

namespace sharded::test {
namespace {

using doubles = sharded_array<double>;
using tallies = std::vector<std::size_t>;

struct operands {
  explicit operands(const place_group& places)
      : group(places),
        x(upload<double>(places, {2, 2, 2, 2, 4, 2})),
        y(doubles::allocate(places, std::vector<std::size_t>{1, 0, 5}, {.color = 1})),
        real(places),
        second(places),
        whole(places),
        counts(sharded_array<std::size_t>::allocate(places, 2)) {
    y.copy_from_host(std::vector(6, 3.0));
  }

  const place_group& group;
  doubles x;
  doubles y;
  device_scalar<double> real;
  device_scalar<double> second;
  device_scalar<std::size_t> whole;
  sharded_array<std::size_t> counts;
};

constexpr std::plus<> adds;
constexpr std::negate<> negate;
constexpr std::multiplies<> times;
constexpr auto is_two = [](double value) { return value == 2; };
constexpr auto both = [](double a, double b) { return std::array{a, b}; };

/// `call` returns whether its result is right.
void check_blocking(bool (*call)(const operands&)) {
  const fault_sites sites = check_faults([call](place_group& group, const attempt& attempt) {
    const operands with(group);
    bool right = false;
    attempt([&] { right = call(with); });
    return right;
  });
  CHECK((sites.allocations > 0 && sites.submits > 0 && sites.needed_waits > 0));
}

void check_into(void (*call)(operands&), const std::function<bool(const operands&)>& is_right) {
  const fault_sites sites = check_faults([&](place_group& group, const attempt& attempt) {
    operands with(group);
    attempt([&] { call(with); });
    return is_right(with);
  });
  CHECK((sites.allocations > 0 && sites.submits > 0 && sites.needed_waits > 0));
}

void check_real(double expected, void (*call)(operands&)) {
  check_into(call, [expected](const operands& o) { return o.real.get() == expected; });
}

}  // namespace

TEST_CASE("blocking reductions survive every fault", "[RED-18]") {
  using in = const operands&;
  check_blocking([](in o) { return sum(o.group, o.x) == 14; });
  check_blocking([](in o) { return dot(o.group, o.x, o.y) == 42; });
  check_blocking([](in o) { return norm2(o.group, o.x) == 6; });
  check_blocking([](in o) { return min(o.group, o.x) == 2; });
  check_blocking([](in o) { return max(o.group, o.x) == 4; });
  check_blocking([](in o) { return count(o.group, o.x, 2) == 5; });
  check_blocking([](in o) { return count_if(o.group, o.x, is_two) == 5; });
  check_blocking([](in o) { return reduce(o.group, o.x, 3, times) == 384; });
  check_blocking([](in o) { return transform_reduce(o.group, o.x, 1, adds, negate) == -13; });
  check_blocking([](in o) { return transform_reduce(o.group, o.x, o.y, 1, adds, times) == 43; });
  check_blocking(
      [](in o) { return transform_reduce(o.group, zip(reads(o.x)), 1, adds, negate) == -13; });
  check_blocking([](in o) {
    return transform_sums(o.group, zip(reads(o.x), reads(o.y)), both) == std::array{14.0, 18.0};
  });
  check_blocking([](in o) { return histogram_even(o.group, o.x, 0, 6, 2) == tallies{5, 1}; });
}

TEST_CASE("enqueued reductions survive every fault", "[RED-18]") {
  using in = operands&;
  check_real(14, [](in o) { sum_into(o.group, o.x, o.real); });
  check_real(42, [](in o) { dot_into(o.group, o.x, o.y, o.real); });
  check_real(6, [](in o) { norm2_into(o.group, o.x, o.real); });
  check_real(2, [](in o) { min_into(o.group, o.x, o.real); });
  check_real(4, [](in o) { max_into(o.group, o.x, o.real); });
  check_real(384, [](in o) { reduce_into(o.group, o.x, 3, times, o.real); });
  check_real(-13, [](in o) { transform_reduce_into(o.group, o.x, 1, adds, negate, o.real); });
  check_real(43, [](in o) { transform_reduce_into(o.group, o.x, o.y, 1, adds, times, o.real); });
  check_real(
      -13, [](in o) { transform_reduce_into(o.group, zip(reads(o.x)), 1, adds, negate, o.real); });
  check_real(18, [](in o) {
    transform_sums_into(o.group, zip(reads(o.x), reads(o.y)), both, o.second, o.real);
  });
  const auto five = [](const operands& o) { return o.whole.get() == 5; };
  check_into([](in o) { count_into(o.group, o.x, 2, o.whole); }, five);
  check_into([](in o) { count_if_into(o.group, o.x, is_two, o.whole); }, five);
  check_into([](in o) { histogram_even_into(o.group, o.x, 0, 6, o.counts); },
             [](const operands& o) { return o.counts.to_host() == tallies{5, 1}; });
}

TEST_CASE("an enqueued reduction does not wait", "[RED-19]") {
  const place_group group = place_group::simulated(3);
  operands o(group);
  int calls = 0;
  count_if_into(group, o.x, [&calls](double) { return ++calls > 0; }, o.whole);
  // These follow it on the same streams, so a wait in any of them would run it.
  dot_into(group, o.x, o.y, o.real);
  histogram_even_into(group, o.x, 0, 6, o.counts);
  CHECK(calls == 0);
  CHECK(o.whole.get() == 6);
  CHECK(calls == 6);
}

}  // namespace sharded::test
