#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>

#include "spec/model/elementwise.hpp"
#include "tests/property/both_compilers.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/settings.hpp"

#include <array>
#include <cmath>
#include <limits>

namespace sharded::test {
namespace {

template <number T>
void check_generators(const place_group& group, T first, T step) {
  sharded_array<T> array = draw_array<T>(group, draw(0, 5000));
  fill(group, array, first);
  PROPERTY_ASSERT(same_bits(array.to_host(), std::vector<T>(array.size(), first)));
  iota(group, array, first);
  PROPERTY_ASSERT(same_bits(array.to_host(), model::sequence(array.size(), first, T{1})));
  sequence(group, array, first, step, blocking::no);
  sharded_array<T> duplicate = draw_array<T>(group, array.size());
  copy(group, array, duplicate);
  PROPERTY_ASSERT(same_bits(duplicate.to_host(), model::sequence(array.size(), first, step)));
}

template <real_number T>
void check_axpby(const place_group& group) {
  const std::vector<T> x = random_values<T>(draw(0, 5000), draw_seed());
  const std::vector<T> y = random_values<T>(x.size(), draw_seed());
  const std::vector<T> factors = random_values<T>(2, draw_seed());
  const device_scalar<T> alpha(group, factors[0]);
  const device_scalar<T> beta(group, factors[1]);
  sharded_array<T> result = draw_array(group, y);
  axpby(group, draw(0, 1) == 0 ? coefficient<T>(factors[0]) : alpha, draw_array(group, x),
        draw(0, 1) == 0 ? coefficient<T>(factors[1]) : beta, result);
  PROPERTY_ASSERT(same_bits(result.to_host(), model::axpby(factors[0], x, factors[1], y)));
}

TEST_CASE("precompiled elementwise calls match the model", "[ELEM-1]") {
  check_on_groups(
      [](const place_group& group) {
        check_generators<signed char>(group, -100, 7);
        check_generators<unsigned short>(group, 65'000, 999);
        check_generators<int>(group, 5, -3);
        check_generators<long long>(group, std::numeric_limits<long long>::max() - 9, 1LL << 40U);
        check_generators<float>(group, -0.0F, 0.1F);
        check_generators<double>(group, 1.0 / 3, -0.1);
        check_axpby<float>(group);
        check_axpby<double>(group);
      },
      40);
  with_group(2, [](const place_group& group) {
    auto flags = sharded_array<bool>::allocate(group, 3);
    fill(group, flags, true);
    std::array<bool, 3> host{};
    flags.copy_to_host(host);
    CHECK(host == std::array{true, true, true});
  });
}

TEST_CASE("operands must agree and must not overlap", "[ELEM-4]") {
  with_group(2, [](const place_group& group) {
    const std::vector<double> values{1, 2, 3, 4, 5, 6};
    for (const backing kind : {backing::separate, backing::contiguous}) {
      sharded_array<double> a = upload(group, values, kind);
      const place_group other = place_group::simulated(2);
      const device_scalar<double> foreign(other, 1.0);
      check_refused({"axpby", "overlaps"},
                    [&] { axpby(group, 1, a.slice(0, 5), 1, a.slice(1, 6)); });
      check_refused({"copy", "overlaps"}, [&] { copy(group, a.slice(2, 6), a.slice(0, 4)); });
      check_refused({"6", "5"}, [&] { copy(group, a.slice(0, 5), a); });
      check_refused({"another place_group"}, [&] { fill(other, a, 0); });
      check_refused({"another place_group"}, [&] { axpby(group, foreign, a, 1, a); });
      CHECK(a.to_host() == values);
      axpby(group, 2, a, 1, a);
      copy(group, a, a);
      axpby(group, 1, a.slice(0, 3), 1, a.slice(3, 6));
      CHECK(a.to_host() == std::vector<double>{3, 6, 9, 15, 21, 27});
    }
  });
}

TEST_CASE("axpby ignores y when beta is zero", "[ELEM-5]") {
  with_group(2, [](const place_group& group) {
    const sharded_array<double> x = upload(group, std::vector<double>{1, 2, 3});
    auto y = sharded_array<double>::allocate_like(x);
    axpby(group, 2, x, 0, y);
    CHECK(y.to_host() == std::vector<double>{2, 4, 6});
    fill(group, y, std::nan(""));
    axpby(group, 3, x, device_scalar<double>(group, 0), y);
    CHECK(y.to_host() == std::vector<double>{3, 6, 9});
  });
}

TEST_CASE("each compiler's instantiation stays its own", "[ELEM-8][STREAM-7]") {
  with_group(2, [](const place_group& group) {
    sharded_array<int> array = upload(group, std::vector{1, 2, 3});
    const auto from_here = [&] { transform(group, array, add_one()); };
    add_one_from_cu_file(group, array);
    if (on_gpu()) {
      check_throws(error_code::no_device_code, {"transform", "nvcc"}, from_here);
    } else {
      from_here();
    }
    CHECK(array.to_host() == model::sequence(3, on_gpu() ? 2 : 3, 1));
  });
}

TEST_CASE("a scalar returns what was set", "[SCALAR-1]") {
  with_group(2, [](const place_group& group) {
    device_scalar<double> small(group, 1.5);
    CHECK(small.get() == 1.5);
    small.set(2.5);
    small.set(3.5);
    CHECK(small.get() == 3.5);

    std::array<int, 301> values{};
    std::ranges::copy(model::sequence(values.size(), 1, 3), values.begin());
    const std::array<int, 301> original = values;
    device_scalar<std::array<int, 301>> large(group);
    large.set(values);
    values.fill(0);
    CHECK(large.get() == original);
  });
}

}  // namespace
}  // namespace sharded::test
