#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/places/launch.hpp>

#include "spec/model/elementwise.hpp"
#include "tests/property/both_compilers.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/groups.hpp"

namespace sharded::test {

void add_one_from_cu_file(const place_group& group, sharded_array<int>& array) {
  transform(group, array, add_one());
}

namespace elementwise_test {
namespace {

using wide = std::int64_t;

/// Has an odd size and no default constructor.
struct triple {
  SHARDED_FN explicit triple(char first) : a(first) {}
  char a;
  char b = 2;
  char c = 3;
  bool operator==(const triple&) const = default;
};

wide as_wide(std::size_t i) {
  return static_cast<wide>(i);
}

void simple_forms(const place_group& group) {
  const std::size_t n = draw(0, 6000);
  sharded_array<int> a = draw_array<int>(group, n);
  sharded_array<wide> b = draw_array<wide>(group, n);
  sharded_array<double> c = draw_array<double>(group, n);
  const auto shift = static_cast<int>(draw(0, 9));

  tabulate(
      group, a, [shift] SHARDED_FN(std::size_t i) { return static_cast<int>(i) + shift; },
      blocking::no);
  transform(group, a, [] SHARDED_FN(int v) { return 2 * v; }, blocking::no);
  transform(group, a, b, [] SHARDED_FN(int v) { return wide{v} * v; }, blocking::no);
  for_each(group, a, [] SHARDED_FN(int& v) { v += 1; }, blocking::no);
  for_each(group, b, [] SHARDED_FN(wide& v, std::size_t i) { v -= static_cast<wide>(i); });
  transform(group, a, b, c, [] SHARDED_FN(int u, wide v) { return static_cast<double>(v - u); });
  PROPERTY_ASSERT(c.to_host() == model::tabulate(n, [shift](std::size_t i) {
                    const wide doubled = 2 * (as_wide(i) + shift);
                    return static_cast<double>((doubled * doubled) - as_wide(i) - (doubled + 1));
                  }));

  generate(group, a, [shift] SHARDED_FN() { return shift; });
  PROPERTY_ASSERT(a.to_host() == std::vector<int>(n, shift));

  sharded_array<triple> odd = draw_array<triple>(group, n);
  fill(group, odd, triple(1));
  std::vector<triple> host(n, triple(0));
  odd.copy_to_host(host);
  PROPERTY_ASSERT(host == std::vector<triple>(n, triple(1)));
}

void fused_form(const place_group& group) {
  const std::size_t n = draw(0, 6000);
  const sharded_array<int> in = draw_array(group, model::sequence(n, 1, 1));
  sharded_array<wide> total = draw_array(group, model::sequence<wide>(n, 0, 10));
  sharded_array<wide> first = draw_array<wide>(group, n);
  const sharded_array<char> second = draw_array<char>(group, n + 1);
  const device_scalar<wide> factor(group, 3);
  const device_scalar<char> letter(group, 'x');
  const std::size_t allocations = allocation_count(group);

  const auto operands = zip(reads(factor), writes(first), reads(in), global_index, updates(total),
                            writes(second.slice(1, n + 1)), reads(letter));
  for_each(group, operands,
           [] SHARDED_FN(wide k, wide& out, int v, std::size_t i, wide& sum, char& mark, char c) {
             out = sum - static_cast<wide>(i);
             sum += k * v;
             mark = c;
           });
  PROPERTY_ASSERT(first.to_host() == model::sequence<wide>(n, 0, 9));
  PROPERTY_ASSERT(total.to_host() == model::sequence<wide>(n, 3, 13));
  PROPERTY_ASSERT(second.slice(1, n + 1).to_host() == std::vector<char>(n, 'x'));
  fill(group, first, 1);
  copy(group, first, total);
  PROPERTY_ASSERT(allocation_count(group) == allocations);
}

void scalars_drive_a_loop(const place_group& group) {
  device_scalar<double> rho(group, 1);
  const device_scalar<double> d(group, 4);
  device_scalar<double> alpha(group);
  device_scalar<int> runs(group, 0);
  const sharded_array<double> p = draw_array(group, std::vector<double>(draw(1, 500), 1));
  sharded_array<double> x = draw_array(group, std::vector<double>(p.size(), 0));
  for (int step = 0; step < 3; ++step) {
    evaluate(group, zip(writes(alpha), updates(rho), reads(d), updates(runs)),
             [] SHARDED_FN(double& a, double& r, double denominator, int& count) {
               a = r / denominator;
               r *= 2;
               ++count;
             });
    axpby(group, alpha, p, 1, x, blocking::no);
  }
  PROPERTY_ASSERT(x.to_host() == std::vector<double>(p.size(), 1.75) && runs.get() == 3);
}

void negate_shard(const array_shard<int>& shard) {
  int* const data = shard.data;
  launch(
      shard.stream, "negate", shard.size, [data] SHARDED_FN(std::size_t i) { data[i] = -data[i]; },
      updates(shard));
}

void shard_visits(const place_group& group) {
  sharded_array<int> array = draw_array<int>(group, draw(0, 3000));
  sharded_array<int> before = draw_array<int>(group, array.size());
  sharded_array<int> after = draw_array<int>(group, array.size());
  iota(group, array, 0, blocking::no);
  copy(group, array, before, blocking::no);
  std::size_t visited = 0;
  for_each_shard(
      group, array,
      [&visited](const array_shard<int>& shard) {
        PROPERTY_ASSERT(shard.size != 0 && shard.global_offset == visited);
        visited += shard.size;
        negate_shard(shard);
      },
      draw(0, 1) == 0 ? blocking::no : blocking::yes);
  copy(group, array, after, blocking::no);
  PROPERTY_ASSERT(visited == array.size());
  PROPERTY_ASSERT(before.to_host() == model::sequence(visited, 0, 1));
  PROPERTY_ASSERT(after.to_host() == model::sequence(visited, 0, -1));
}

struct square_less_one {
  SHARDED_FN double operator()(double value) const {
    return add_rounded(multiply_rounded(value, value), -1.0);
  }
};

TEST_CASE("rounded arithmetic is not fused", "[BITS-7]") {
  with_group(2, [](const place_group& group) {
    // The square is 1 + 2^-29 + 2^-60, and a fused multiply-add would keep the last term.
    sharded_array<double> a = upload(group, std::vector(3, 1 + 0x1p-30));
    transform(group, a, square_less_one());
    CHECK(a.to_host() == std::vector(3, 0x1p-29));
  });
}

TEST_CASE("calls with a callable match the model", "[ELEM-2]") {
  check_on_groups(simple_forms, 60);
}

TEST_CASE("the fused form takes any operands", "[ELEM-3][ELEM-7]") {
  check_on_groups(fused_form, 60);
}

TEST_CASE("evaluate runs once and every place sees it", "[SCALAR-2]") {
  check_on_groups(scalars_drive_a_loop, 60);
}

TEST_CASE("for_each_shard orders the caller's own kernels", "[ELEM-6]") {
  check_on_groups(shard_visits, 60);
}

}  // namespace
}  // namespace elementwise_test
}  // namespace sharded::test
