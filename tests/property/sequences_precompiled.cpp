#include <sharded/algorithm/scan.hpp>
#include <sharded/algorithm/selection.hpp>
#include <sharded/algorithm/sort.hpp>

#include "spec/model/scans.hpp"
#include "spec/model/sort.hpp"
#include "tests/property/sequences.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"

#include <array>
#include <bit>
#include <functional>
#include <limits>

namespace sharded::test {
namespace {

constexpr std::size_t several_tiles = 12000;

/// The top bits of drawn words. Floating-point ones often become zeros, infinities and NaNs.
template <number T>
std::vector<T> draw_sequence(std::size_t count) {
  using limits = std::numeric_limits<T>;
  using bits = detail::unsigned_of_size<sizeof(T)>;
  const std::array<T, 4> special{T{0}, limits::infinity(), limits::quiet_NaN(), limits::max()};
  std::vector<T> values;
  for (const std::uint64_t word : draw_words(count)) {
    T value = std::bit_cast<T>(static_cast<bits>(word >> (64 - (8 * sizeof(T)))));
    if constexpr (real_number<T>) {
      value = word % 8 < special.size() ? std::copysign(special.at(word % 8), value) : value;
    }
    values.push_back(value);
  }
  return values;
}

template <number T>
bool sums_give(const place_group& group, const std::vector<T>& values,
               const std::vector<T>& inclusive, T init, const std::vector<T>& from_init) {
  return both_forms_give<T>(
             group, values, inclusive, [&](auto& a) { inclusive_sum(group, a, blocking::no); },
             [&](auto& in, auto& out) { inclusive_sum(group, in, out, blocking::no); }) &&
         both_forms_give<T>(
             group, values, model::shifted(from_init, init),
             [&](auto& a) { exclusive_sum(group, a, init, blocking::no); },
             [&](auto& in, auto& out) { exclusive_sum(group, in, out, init); });
}

template <number T, class Operator>
bool differences_match(const place_group& group, const std::vector<T>& values, Operator minus) {
  return both_forms_give<T>(
      group, values, model::adjacent_difference(values, minus),
      [&](auto& a) { adjacent_difference(group, a); },
      [&](auto& in, auto& out) { adjacent_difference(group, in, out, blocking::no); });
}

template <std::integral T>
void integer_scans(const place_group& group) {
  const auto wide = [](T value) { return static_cast<std::uint64_t>(value); };
  const auto wrap = [](std::uint64_t value) { return static_cast<T>(value); };
  const auto plus = [&](T a, T b) { return wrap(wide(a) + wide(b)); };
  const std::vector<T> values = draw_sequence<T>(draw_length(several_tiles));
  const auto init = static_cast<T>(draw(0, 100));
  PROPERTY_ASSERT(sums_give(group, values, model::inclusive_scan(values, plus), init,
                            model::inclusive_scan<T>(values, plus, init)));
  PROPERTY_ASSERT(
      differences_match(group, values, [&](T a, T b) { return wrap(wide(a) - wide(b)); }));
}

template <real_number T>
void real_scans(const place_group& group, std::size_t count) {
  const std::vector<T> values = random_values<T>(count, draw_seed());
  const T init = T{1} / 3;
  PROPERTY_ASSERT(sums_give(group, values, model::inclusive_tree_sum(values), init,
                            model::inclusive_tree_sum<T>(values, init)));
  PROPERTY_ASSERT(differences_match(group, values, std::minus<T>()));
}

template <number T>
void unique_matches(const place_group& group) {
  const std::vector<T> values = draw_sequence<T>(draw_length(several_tiles));
  sharded_array<T> array = draw_shrinkable(group, values);
  const auto expected = model::unique<T>({values, shard_sizes(array)}, std::equal_to<T>());
  PROPERTY_ASSERT(unique(group, array) == expected.values.size());
  PROPERTY_ASSERT(holds(array, expected));
}

template <number Key>
void sort_matches(const place_group& group) {
  const std::vector<Key> keys = draw_sequence<Key>(draw_length(several_tiles));
  sharded_array<Key> array = draw_array(group, keys);
  const std::vector<std::size_t> sizes = shard_sizes(array);
  sort(group, array);
  PROPERTY_ASSERT(holds<Key>(array, {model::sort(keys, model::total_less()), sizes}));
}

/// Each value holds its old position, so the order of equal keys shows.
template <number Key, class Value>
void pairs_match(const place_group& group) {
  const std::vector<Key> keys = draw_sequence<Key>(draw_length(several_tiles));
  std::vector<Value> values(keys.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (std::size_t k = 0; k < sizeof(Value); ++k) {
      std::as_writable_bytes(std::span(&values[i], 1))[k] =
          static_cast<std::byte>((i >> (8 * (k % 2))) + k);
    }
  }
  sharded_array<Key> key_array = draw_array(group, keys);
  sharded_array<Value> value_array = draw_array(group, values);
  sort_by_key(group, key_array, value_array, {.engine = sort_engine::shared_address});
  PROPERTY_ASSERT(holds(key_array, model::sort(keys, model::total_less())));
  PROPERTY_ASSERT(holds(value_array, model::sort_by_key(keys, values, model::total_less())));
}

void check_each(std::initializer_list<void (*)(const place_group&)> properties, int cases) {
  for (const auto& property : properties) {
    check_on_groups(property, cases);
  }
}

}  // namespace

TEST_CASE("Sums and differences of integers match the model", "[SCAN-2][SCAN-4]") {
  check_each({integer_scans<signed char>, integer_scans<std::uint16_t>, integer_scans<int>,
              integer_scans<long long>},
             25);
}

TEST_CASE("Floating-point sums have the bits of the tree", "[SCAN-3][SCAN-4]") {
  check_on_groups([](auto& group) { real_scans<float>(group, draw_length(several_tiles)); }, 40);
  check_on_groups([](auto& group) { real_scans<double>(group, draw_length(several_tiles)); }, 40);
  // The totals of this many tiles take more than one tile themselves.
  check_on_groups([](auto& group) { real_scans<double>(group, (1U << 22U) + 5000); }, 1);
  const std::vector<double> values = random_values<double>(1000, 1);
  CHECK(
      !same_bits(model::inclusive_tree_sum(values), model::inclusive_scan(values, std::plus<>())));
}

TEST_CASE("An initial value is applied once", "[SCAN-2]") {
  with_group(2, [](const place_group& group) {
    sharded_array<int> ones = upload(group, std::vector(4, 1));
    exclusive_sum(group, ones, 5);
    CHECK(ones.to_host() == std::vector{5, 6, 7, 8});
  });
}

TEST_CASE("Scans refuse operands that do not line up", "[SCAN-5]") {
  with_group(2, [](const place_group& group) {
    sharded_array<int> a = upload(group, std::vector{1, 2, 3, 4});
    const sharded_array<int> foreign = upload(make_group(1), std::vector(4, 0));
    check_refused({"inclusive_sum", "overlaps"},
                  [&] { inclusive_sum(group, a.slice(0, 3), a.slice(1, 4)); });
    check_refused({"adjacent_difference", "overlaps"},
                  [&] { adjacent_difference(group, a.slice(1, 4), a.slice(0, 3)); });
    check_refused({"exclusive_sum", "equal"},
                  [&] { exclusive_sum(group, a.slice(0, 1), a.slice(1, 4)); });
    check_refused({"another place_group"}, [&] { inclusive_sum(group, foreign, a); });
    CHECK(a.to_host() == std::vector{1, 2, 3, 4});
    inclusive_sum(group, a.slice(0, 2), a.slice(2, 4));
    adjacent_difference(group, a.slice(1, 3), a.slice(1, 3));
    CHECK(a.to_host() == std::vector{1, 2, -1, 3});
  });
}

TEST_CASE("Repeated scans allocate nothing", "[SCAN-6]") {
  check_on_groups(
      [](const place_group& group) {
        sharded_array<int> a = draw_array(group, std::vector(draw_length(several_tiles), 1));
        sharded_array<int> b = draw_array<int>(group, a.size());
        const auto allocations_after_calls = [&] {
          inclusive_sum(group, a, b, blocking::no);
          exclusive_sum(group, a);
          adjacent_difference(group, b, a, blocking::no);
          return allocation_count(group);
        };
        const std::size_t warm = allocations_after_calls();
        PROPERTY_ASSERT(allocations_after_calls() == warm);
      },
      20);
}

TEST_CASE("unique of numbers matches the model", "[SEL-3]") {
  check_each({unique_matches<signed char>, unique_matches<std::uint16_t>, unique_matches<int>,
              unique_matches<long long>, unique_matches<float>, unique_matches<double>},
             20);
  with_group(2, [](const place_group& group) {
    sharded_array<float> zeros = upload(group, std::vector{-0.0f, 0.0f, 0.0f, -0.0f});
    CHECK(unique(group, zeros) == 1);
    CHECK(holds(zeros, std::vector{-0.0f}));
  });
}

TEST_CASE("sort of numbers matches the model", "[SORT-1][SORT-2]") {
  check_each(
      {sort_matches<signed char>, sort_matches<std::uint16_t>, sort_matches<int>,
       sort_matches<unsigned>, sort_matches<long long>, sort_matches<float>, sort_matches<double>},
      20);
}

TEST_CASE("NaNs and zeros have their places", "[SORT-2]") {
  with_group(3, [](const place_group& group) {
    const double nan = std::numeric_limits<double>::quiet_NaN();
    const double inf = std::numeric_limits<double>::infinity();
    sharded_array<double> keys =
        upload(group, std::vector{nan, 0.0, -0.0, inf, -nan, 0.0, -inf, -0.0});
    sort(group, keys);
    CHECK(holds(keys, std::vector{-nan, -inf, -0.0, -0.0, 0.0, 0.0, inf, nan}));
  });
}

TEST_CASE("sort_by_key of numbers is stable, with values of any type", "[SORT-4]") {
  using std::array;
  check_each({pairs_match<signed char, int>, pairs_match<std::uint8_t, array<int, 3>>,
              pairs_match<std::uint16_t, int>, pairs_match<short, array<char, 3>>,
              pairs_match<float, unsigned>, pairs_match<unsigned, double>, pairs_match<double, int>,
              pairs_match<std::uint64_t, array<long, 5>>},
             12);
}

TEST_CASE("sort stays inside a slice, and refuses operands that do not line up",
          "[SORT-5][SORT-6]") {
  with_group(2, [](const place_group& group) {
    sharded_array<int> a = upload(group, std::vector{6, 5, 4, 3, 2, 1});
    sharded_array<int> foreign = upload(make_group(1), std::vector(6, 0));
    check_refused({"sort_by_key", "overlaps"}, [&] { sort_by_key(group, a, a); });
    check_refused({"overlaps"}, [&] { sort_by_key(group, a.slice(0, 3), a.slice(2, 5)); });
    check_refused({"equal"}, [&] { sort_by_key(group, a.slice(0, 2), a.slice(2, 5)); });
    check_refused({"another place_group"}, [&] { sort_by_key(group, a, foreign); });
    check_refused({"sort", "engine 99"}, [&] { sort(group, a, {.engine = sort_engine{99}}); });
    CHECK(a.to_host() == std::vector{6, 5, 4, 3, 2, 1});
    sort(group, a.slice(1, 5));
    CHECK(a.to_host() == std::vector{6, 2, 3, 4, 5, 1});
    sort_by_key(group, a.slice(0, 2), a.slice(2, 4));
    CHECK(a.to_host() == std::vector{2, 6, 4, 3, 5, 1});
  });
}

}  // namespace sharded::test
