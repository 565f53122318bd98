// A host compiler builds this file, so all that runs here on a GPU is precompiled.
#include <sharded/algorithm/count.hpp>
#include <sharded/algorithm/min_max.hpp>
#include <sharded/algorithm/reduce.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/places/graph.hpp>

#include "spec/model/reductions.hpp"
#include "tests/property/reduce_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/settings.hpp"

#include <future>
#include <numeric>

namespace sharded::test {
namespace {

using tallies = std::vector<std::size_t>;
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <class T>
std::vector<T> draw_numbers(std::size_t size) {
  if constexpr (std::floating_point<T>) {
    return random_values<T>(size, draw_seed());
  } else {
    std::mt19937_64 random(draw_seed());
    std::vector<T> values(size);
    std::ranges::generate(values, [&] { return static_cast<T>(random()); });
    return values;
  }
}

template <class T>
void check_real_sums(const place_group& group) {
  const std::vector<T> x = draw_numbers<T>(draw_length());
  const std::vector<T> y = draw_numbers<T>(x.size());
  auto a = draw_array(group, x);
  const auto b = draw_array(group, y);
  const std::vector<T> expected{model::sum(x), model::dot(x, y), std::sqrt(model::dot(x, x))};
  PROPERTY_ASSERT(same_bits({sum(group, a), dot(group, a, b), norm2(group, a)}, expected));

  device_scalar<T> total(group);
  device_scalar<T> product(group);
  device_scalar<T> norm(group);
  sum_into(group, a, total);
  dot_into(group, b, a, product);
  norm2_into(group, a, norm);
  a.copy_from_host(y);
  PROPERTY_ASSERT(same_bits({total.get(), product.get(), norm.get()}, expected));
}

/// Runs of zeros and of magnitudes from all over the range, or from near one end of it.
template <class T>
std::vector<T> draw_magnitudes() {
  using limits = std::numeric_limits<T>;
  constexpr int least = limits::min_exponent - limits::digits;
  const std::array tops{least + 30, (limits::min_exponent / 2) + 18, limits::min_exponent / 2,
                        0,          (limits::max_exponent / 2) - 4,  limits::max_exponent - 10};
  const std::size_t highest = draw(0, tops.size() - 1);
  std::vector<T> x = draw_numbers<T>(draw_length());
  for (std::size_t i = 0; i < x.size();) {
    const std::size_t end = std::min(x.size(), i + draw(1, x.size()));
    const int exponent =
        tops[draw(0, 1) == 0 ? highest : draw(0, highest)] + static_cast<int>(draw(0, 8));
    for (const bool zeros = draw(0, 4) == 0; i < end; ++i) {
      x[i] = zeros ? 0 : std::ldexp(x[i], exponent);
    }
  }
  return x;
}

template <class T>
void check_norms(const place_group& group) {
  const std::vector<T> x = draw_magnitudes<T>();
  const auto a = draw_array(group, x);
  device_scalar<T> norm(group);
  norm2_into(group, a, norm);
  PROPERTY_ASSERT(same_bits({norm2(group, a), norm.get()}, std::vector(2, model::norm2(x))));

  using limits = std::numeric_limits<T>;
  const std::vector<long double> wide(x.begin(), x.end());
  const long double exact = std::sqrt(model::sum([&] {
    std::vector<long double> squares = wide;
    std::ranges::transform(wide, wide, squares.begin(), std::multiplies());
    return squares;
  }()));
  const auto near = static_cast<T>(exact);
  PROPERTY_ASSERT(norm.get() == near ||
                  std::abs(norm.get() - near) <=
                      (near * (10 * limits::epsilon())) + limits::denorm_min());
}

template <class T>
void check_norms_at_the_ends(const place_group& group) {
  using limits = std::numeric_limits<T>;
  const auto norm = [&](const std::vector<T>& x) { return norm2(group, upload(group, x)); };
  for (const T unit :
       {limits::denorm_min(), limits::min(), std::ldexp(T{1}, limits::max_exponent - 3)}) {
    CHECK(norm({3 * unit, 0, -4 * unit}) == 5 * unit);
  }
  CHECK(norm({limits::denorm_min(), -limits::max(), 1}) == limits::max());
  CHECK(norm({limits::max(), limits::max()}) == limits::infinity());
  CHECK(norm({1, -limits::infinity(), limits::max()}) == limits::infinity());
  CHECK(std::isnan(norm({limits::infinity(), 0, limits::quiet_NaN()})));
  // Each square is in range, or is lost, and their sum is neither.
  for (const int exponent :
       {(limits::max_exponent / 2) - 8, (limits::min_exponent / 2) - limits::digits}) {
    const T value = std::ldexp(T{3}, exponent);
    CHECK(norm(std::vector(1U << 20U, value)) == 1024 * value);
  }
}

template <class T>
void check_integer_sums(const place_group& group) {
  const std::vector<T> x = draw_numbers<T>(draw_length());
  const std::vector<T> y = draw_numbers<T>(x.size());
  const std::vector<std::uint64_t> wide(x.begin(), x.end());
  const std::vector<std::uint64_t> other(y.begin(), y.end());
  const std::uint64_t zero = 0;
  const auto a = draw_array(group, x);
  PROPERTY_ASSERT(sum(group, a) == static_cast<T>(std::accumulate(wide.begin(), wide.end(), zero)));
  PROPERTY_ASSERT(
      dot(group, a, draw_array(group, y)) ==
      static_cast<T>(std::inner_product(wide.begin(), wide.end(), other.begin(), zero)));
}

template <class T>
void check_extremes_and_count(const place_group& group) {
  const std::vector<T> x = draw_numbers<T>(draw_length());
  const T wanted = x.empty() ? T{1} : x[draw(0, x.size() - 1)];
  const auto matches = static_cast<std::size_t>(std::ranges::count(x, wanted));
  const auto a = draw_array(group, x);
  device_scalar<T> least(group);
  device_scalar<T> greatest(group);
  device_scalar<std::size_t> found(group);
  min_into(group, a, least);
  max_into(group, a, greatest);
  count_into(group, a, wanted, found);
  PROPERTY_ASSERT(min(group, a) == model::min(x) && least.get() == model::min(x));
  PROPERTY_ASSERT(max(group, a) == model::max(x) && greatest.get() == model::max(x));
  PROPERTY_ASSERT(count(group, a, wanted) == matches && found.get() == matches);
}

template <class T>
void check_histogram(const place_group& group) {
  const std::vector<T> x = draw_numbers<T>(draw_length());
  const std::vector<T> ends = draw_numbers<T>(2);
  const auto [lower, upper] = std::ranges::minmax(ends);
  if (lower == upper) {
    return;
  }
  using exact = std::conditional_t<std::floating_point<T>, double, histogram_bound_t<T>>;
  const std::size_t bins = draw(1, std::size_t{1} << draw(0, 15));
  const tallies expected =
      model::histogram_even(x, static_cast<exact>(lower), static_cast<exact>(upper), bins);
  const auto a = draw_array(group, x);
  auto counts = draw_array(group, tallies(bins, 7));
  histogram_even_into(group, a, lower, upper, counts);
  PROPERTY_ASSERT(histogram_even(group, a, lower, upper, bins) == expected);
  PROPERTY_ASSERT(counts.to_host() == expected);
}

}  // namespace

TEST_CASE("floating-point sums have the tree's bits for any split", "[RED-1][RED-4][RED-12]") {
  check_on_groups(check_real_sums<double>, 60);
  check_on_groups(check_real_sums<float>, 60);
}

TEST_CASE("norms are right over the whole range, with the same bits for any split",
          "[RED-1][RED-4]") {
  check_on_groups(check_norms<double>, 80);
  check_on_groups(check_norms<float>, 80);
  with_group(3, check_norms_at_the_ends<double>);
  with_group(3, check_norms_at_the_ends<float>);
}

TEST_CASE("a captured norm scales as the data of each launch need", "[RED-4][RED-12]") {
  with_group(2, [](const place_group& group) {
    auto x = sharded_array<double>::allocate(group, 2);
    device_scalar<double> norm(group);
    const graph recorded = capture(group, [&] { norm2_into(group, x, norm); });
    for (const double unit : {1.0, 0x1p700, 0x1p-700, 0.0}) {
      x.copy_from_host(std::vector{3 * unit, 4 * unit});
      recorded.launch();
      CHECK(norm.get() == 5 * unit);
    }
  });
}

TEST_CASE("the order of a sum shows in its bits", "[RED-2]") {
  with_group(2, [](const place_group& group) {
    int differing = 0;
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      const std::vector<double> x = random_values<double>(1001, seed);
      const double total = sum(group, upload(group, x));
      CHECK(total == model::sum(x));
      differing += total != model::sum(std::vector(x.rbegin(), x.rend())) ? 1 : 0;
    }
    CHECK(differing >= 10);
  });
}

TEST_CASE("integer sums wrap", "[RED-3]") {
  for (const auto property : {check_integer_sums<signed char>, check_integer_sums<std::uint16_t>,
                              check_integer_sums<int>, check_integer_sums<long long>}) {
    check_on_groups(property, 15);
  }
}

TEST_CASE("sums of nothing, of zeros and of huge values", "[RED-3][RED-4]") {
  with_group(3, [](const place_group& group) {
    const auto none = sharded_array<double>::allocate(group, 0);
    CHECK(same_bits({sum(group, none), dot(group, none, none), norm2(group, none)},
                    std::vector(3, 0.0)));
    CHECK(same_value(sum(group, upload(group, std::vector(7, -0.0))), -0.0));
    CHECK(norm2(group, upload(group, std::vector{0x3p500, 0x4p500})) == 0x5p500);
    CHECK(norm2(group, upload(group, std::vector{0x3p600, 0x4p600})) == 0x5p600);
  });
}

TEST_CASE("min, max and count agree with the model", "[RED-9][RED-10][RED-12]") {
  for (const auto property :
       {check_extremes_and_count<signed char>, check_extremes_and_count<std::uint8_t>,
        check_extremes_and_count<short>, check_extremes_and_count<unsigned>,
        check_extremes_and_count<long long>, check_extremes_and_count<float>,
        check_extremes_and_count<double>}) {
    check_on_groups(property, 12);
  }
}

TEST_CASE("NaN, zeros and infinities in any order", "[RED-9][RED-10]") {
  check_on_groups([](const place_group& group) {
    const std::vector pool{-0.0, 0.0, 1.5, -1.5, infinity, -infinity, not_a_number, -not_a_number};
    std::vector<double> x(draw(0, 4));
    std::ranges::generate(x, [&] { return pool[draw(0, draw(1, pool.size() - 1))]; });
    const auto agree = [](double a, double b) {
      return std::isnan(a) ? std::isnan(b) : same_value(a, b);
    };
    const auto a = draw_array(group, x);
    PROPERTY_ASSERT(agree(min(group, a), model::min(x)) && agree(max(group, a), model::max(x)));
    PROPERTY_ASSERT(count(group, a, not_a_number) == 0);
    PROPERTY_ASSERT(std::cmp_equal(count(group, a, -0.0), std::ranges::count(x, 0.0)));
  });
  with_group(2, [](const place_group& group) {
    auto flags = sharded_array<bool>::allocate(group, 3);
    flags.copy_from_host(std::array{true, false, true});
    CHECK(count(group, flags, true) == 2);
  });
}

TEST_CASE("histograms agree with the model", "[RED-11][RED-12]") {
  for (const auto property :
       {check_histogram<signed char>, check_histogram<std::uint16_t>, check_histogram<int>,
        check_histogram<long long>, check_histogram<std::uint64_t>, check_histogram<float>,
        check_histogram<double>}) {
    check_on_groups(property, 12);
  }
}

TEST_CASE("histograms at the ends of their types", "[RED-11]") {
  with_group(3, [](const place_group& group) {
    std::vector<std::uint8_t> bytes(256);
    std::iota(bytes.begin(), bytes.end(), std::uint8_t{0});
    // More shards than one task adds up.
    auto every = sharded_array<std::uint8_t>::allocate(
        group, std::vector<shard_spec>(64, {.size = 4, .place = 1}));
    every.copy_from_host(bytes);
    CHECK(histogram_even(group, every, 0, 256, 256) == tallies(256, 1));
    CHECK(histogram_even(group, every, -256, 512, 3) == tallies{0, 256, 0});
    CHECK(histogram_even(group, every, 0, 256, 70000) ==
          model::histogram_even(bytes, 0, 256, 70000));
    CHECK(histogram_even(group, every, 0, 255, 85) == tallies(85, 3));

    using limits = std::numeric_limits<std::int64_t>;
    const auto wide =
        upload<std::int64_t>(group, {limits::min(), -1, 0, limits::max() - 1, limits::max()});
    CHECK(histogram_even(group, wide, limits::min(), limits::max(), 2) == tallies{2, 2});

    const auto edges = upload<std::int64_t>(group, {(1LL << 40) - 1, 1LL << 40, 2LL << 40});
    CHECK(histogram_even(group, edges, 0, 3LL << 40, 3) == tallies{1, 1, 1});

    const double most = std::numeric_limits<double>::max();
    const auto reals =
        upload<double>(group, {not_a_number, infinity, -infinity, -most, most, -0.0, 1, 48, 49});
    CHECK(histogram_even(group, reals, -most, most, 2) == tallies{1, 4});
    const tallies unit = histogram_even(group, reals, 0, 49, 49);
    CHECK(tallies{unit[0], unit[1], unit[48], std::reduce(unit.begin(), unit.end())} ==
          tallies{1, 1, 1, 3});
  });
}

TEST_CASE("bad reductions are refused and change nothing", "[RED-13]") {
  with_group(2, [](const place_group& group) {
    const place_group other = place_group::simulated(1);
    const auto x = upload<double>(group, {1, 2, 3});
    const auto foreign = upload<double>(other, {1, 2, 3});
    device_scalar<double> result(group, 9);
    device_scalar<double> far(other, 9);
    auto counts = upload(group, tallies{9, 9});
    check_refused({"dot_into", "3", "2"}, [&] { dot_into(group, x, x.slice(0, 2), result); });
    check_refused({"sum_into", "group"}, [&] { sum_into(group, foreign, result); });
    check_refused({"max_into", "the result"}, [&] { max_into(group, x, far); });
    check_refused({"histogram_even", "[4, 4)"},
                  [&] { histogram_even_into(group, x, 4, 4, counts); });
    check_refused({"nan"}, [&] { histogram_even_into(group, x, not_a_number, 4, counts); });
    check_refused({"inf"}, [&] { histogram_even_into(group, x, 0, infinity, counts); });
    check_refused({"0 bins"}, [&] { histogram_even_into(group, x, 0, 4, counts.slice(0, 0)); });
    check_refused({"group"}, [&] { histogram_even_into(group, foreign, 0, 4, counts); });
    check_throws(error_code::too_large, {"histogram_even", "limit"}, [&] {
      static_cast<void>(histogram_even(group, x, 0, 4, max_histogram_bins + 1));
    });
    CHECK(std::vector{result.get(), far.get()} == std::vector{9.0, 9.0});
    CHECK(counts.to_host() == tallies{9, 9});

    dot_into(group, x, x.slice(0, 3), result);
    histogram_even_into(group, x, 0, 4, counts);
    CHECK(result.get() == 14);
    CHECK(counts.to_host() == tallies{1, 2});
  });
}

TEST_CASE("repeated reductions allocate nothing", "[RED-14]") {
  const place_group group = make_group(2);
  const auto x = upload(group, std::vector(200'001, 2.0));
  device_scalar<double> result(group);
  const auto round = [&] {
    dot_into(group, x, x, result);
    CHECK(sum(group, x.slice(5, 8)) + max(group, x) == 8);
    CHECK(count(group, x, 2) == histogram_even(group, x, 0, 3, 3).back());
  };
  const std::size_t before = allocation_count(group);
  round();
  const std::size_t warm = allocation_count(group);
  round();
  round();
  CHECK(warm > before);
  CHECK(allocation_count(group) == warm);
}

TEST_CASE("a host compiler's operator does not reach a GPU, and nvcc's does", "[RED-15]") {
  with_group(2, [](const place_group& group) {
    const auto x = upload<int>(group, {3, 8, 5});
    const auto odd = [](int value) { return value % 2 == 1; };
    CHECK(largest_with_device_code(group, x) == 8);
    CHECK(max(group, x) == 8);
    if (on_gpu()) {
      check_throws(error_code::no_device_code, {"reduce", "nvcc"},
                   [&] { static_cast<void>(reduce(group, x, 0, larger_int{})); });
      check_throws(error_code::no_device_code, {"count_if", "reduce_numbers.cpp"},
                   [&] { static_cast<void>(count_if(group, x, odd)); });
    } else {
      CHECK(reduce(group, x, 0, larger_int{}) == 8);
      CHECK(count_if(group, x, odd) == 2);
    }
  });
}

TEST_CASE("threads that share a group get their own sums", "[RED-17]") {
  with_group(2, [](const place_group& group) {
    const auto wrong_sums = [&group](int value) {
      const auto x = upload(group, std::vector(100, value));
      int wrong = 0;
      for (int round = 0; round < 200; ++round) {
        wrong += sum(group, x) != 100 * value ? 1 : 0;
      }
      return wrong;
    };
    std::future<int> beside = std::async(std::launch::async, wrong_sums, 1);
    CHECK(wrong_sums(2) == 0);
    CHECK(beside.get() == 0);
  });
}

}  // namespace sharded::test
