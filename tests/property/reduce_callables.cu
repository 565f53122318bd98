#include <sharded/algorithm/count.hpp>
#include <sharded/algorithm/reduce.hpp>

#include "spec/model/reductions.hpp"
#include "tests/property/reduce_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"

#include <numeric>

namespace sharded::test {

int largest_with_device_code(const place_group& group, const sharded_array<int>& in) {
  return reduce(group, in, 0, larger_int{});
}

namespace {

/// x -> scale * x + shift. Composition does not commute, its identity is not zero, and the type has
/// an odd size and no default constructor.
struct affine {
  SHARDED_FN affine(unsigned a, unsigned b)
      : scale(static_cast<std::uint8_t>(a)), shift(static_cast<std::uint8_t>(b)) {}
  std::uint8_t scale;
  std::uint8_t shift;
  std::uint8_t unused = 0;

  SHARDED_FN affine operator*(affine then) const {
    return {unsigned{scale} * then.scale, (unsigned{shift} * then.scale) + then.shift};
  }
  SHARDED_FN bool operator==(const affine& other) const {
    return scale == other.scale && shift == other.shift;
  }
};

/// Not associative, so any other tree gives another value.
struct mix {
  SHARDED_FN std::uint64_t operator()(std::uint64_t left, std::uint64_t right) const {
    return ((left ^ (left >> 29U)) * 0x9E3779B97F4A7C15U) + right;
  }
};

/// So large that a GPU thread takes one, and a modest array needs three passes.
struct bulky {
  std::uint64_t words[25];
};

void check_composition(const place_group& group) {
  std::mt19937 random(static_cast<unsigned>(draw_seed()));
  std::vector<affine> maps;
  for (std::size_t left = draw_length(); left != 0; --left) {
    maps.emplace_back(static_cast<unsigned>(random() | 1U), static_cast<unsigned>(random()));
  }
  const affine init(3, 5);
  const std::multiplies<> compose;
  const affine expected = std::accumulate(maps.begin(), maps.end(), init, compose);
  const auto a = draw_array(group, maps);
  device_scalar<affine> result(group);
  reduce_into(group, a, init, compose, result);
  PROPERTY_ASSERT(reduce(group, a, init, compose) == expected && result.get() == expected);
  PROPERTY_ASSERT(
      std::cmp_equal(count(group, a, init), std::count(maps.begin(), maps.end(), init)));
}

struct is_large {
  SHARDED_FN bool operator()(std::uint8_t v) const { return v > 100; }
};

void check_tree_shape(const place_group& group) {
  std::vector<std::uint64_t> x(draw_length());
  std::ranges::generate(x, std::mt19937_64(draw_seed()));
  const auto a = draw_array(group, x);
  const std::size_t skip = draw(0, x.size());
  x.erase(x.begin(), x.begin() + static_cast<std::ptrdiff_t>(skip));
  PROPERTY_ASSERT(reduce(group, a.slice(skip, a.size()), 1, mix{}) ==
                  model::reduce(x, std::uint64_t{1}, mix{}));
}

std::uint64_t mix_bulky_indices(const place_group& group, const sharded_array<char>& in) {
  return transform_reduce(
             group, zip(reads(in), global_index), bulky{},
             [] SHARDED_FN(bulky left, const bulky& right) {
               left.words[24] = mix{}(left.words[24], right.words[24]);
               return left;
             },
             [] SHARDED_FN(char /*unused*/, std::size_t index) {
               bulky leaf{};
               leaf.words[24] = index;
               return leaf;
             })
      .words[24];
}

void check_transformed_sums(const place_group& group) {
  const std::vector<double> x = random_values<double>(draw_length(), draw_seed());
  const std::vector<float> y = random_values<float>(x.size(), draw_seed());
  std::vector<double> squares;
  std::vector<double> products;
  for (std::size_t i = 0; i < x.size(); ++i) {
    squares.push_back(model::times(x[i], x[i]));
    products.push_back(model::times(x[i], static_cast<double>(y[i])));
  }
  const auto a = draw_array(group, x);
  const auto b = draw_array(group, y);
  const auto square = [] SHARDED_FN(double v) { return v * v; };
  const auto product = [] SHARDED_FN(double v, float w) { return v * static_cast<double>(w); };
  const std::plus<> plus;
  const std::vector expected{model::reduce(squares, 0.1, plus), model::reduce(products, 3.0, plus)};
  device_scalar<double> first(group);
  device_scalar<double> second(group);
  transform_reduce_into(group, a, 0.1, plus, square, first);
  transform_reduce_into(group, a, b, 3, plus, product, second);
  PROPERTY_ASSERT(same_bits({first.get(), second.get()}, expected));
  PROPERTY_ASSERT(same_bits({transform_reduce(group, a, 0.1, plus, square),
                             transform_reduce(group, a, b, 3, plus, product)},
                            expected));

  // Any true value counts once.
  const double limit = 0.25;
  const auto above = [=] SHARDED_FN(double v) { return v > limit ? 256 : 0; };
  device_scalar<std::size_t> found(group);
  count_if_into(group, a, above, found);
  const auto matches = static_cast<std::size_t>(std::count_if(x.begin(), x.end(), above));
  PROPERTY_ASSERT(count_if(group, a, above) == matches && found.get() == matches);
}

void check_fused_update(const place_group& group) {
  std::vector<double> r = random_values<double>(draw_length(), draw_seed());
  const std::vector<double> q = random_values<double>(r.size(), draw_seed());
  auto residual = draw_array(group, r);
  const auto other = draw_array(group, q);
  const auto advance = [&r](double step) {
    std::ranges::transform(r, r.begin(), [step](double v) { return v + step; });
  };
  const auto sums = [] SHARDED_FN(double& ri, double qi, double step) {
    ri += step;
    return std::array{ri * ri, ri * qi, ri};
  };

  // The step is also the first result.
  device_scalar<double> rr(group, 0.3);
  device_scalar<double> rq(group);
  device_scalar<double> total(group);
  const auto operands = zip(updates(residual), reads(other), reads(rr));
  const std::array<double, 3> fetched = transform_sums(group, operands, sums);
  advance(0.3);
  PROPERTY_ASSERT(same_value(fetched, {model::dot(r, r), model::dot(r, q), model::sum(r)}));

  transform_sums_into(group, operands, sums, rr, rq, total);
  advance(0.3);
  PROPERTY_ASSERT(same_bits({rr.get(), rq.get(), total.get()},
                            std::vector{model::dot(r, r), model::dot(r, q), model::sum(r)}));
  PROPERTY_ASSERT(same_bits(residual.to_host(), r));

  auto copy = draw_array<double>(group, r.size());
  transform_reduce_into(
      group, zip(writes(copy), reads(residual)), 0, std::plus<>(),
      [] SHARDED_FN(double& to, double from) { return to = from; }, total);
  PROPERTY_ASSERT(same_bits(copy.to_host(), r) && total.get() == model::sum(r));
}

struct value_and_double {
  SHARDED_FN std::array<float, 2> operator()(float value) const { return {value, 2 * value}; }
};

}  // namespace

TEST_CASE("an operator that does not commute gives the sequential result",
          "[RED-5][RED-10][RED-12]") {
  check_on_groups(check_composition, 60);
}

TEST_CASE("any operator follows the tree", "[RED-6]") {
  check_on_groups(check_tree_shape);
}

TEST_CASE("a large type follows the tree through several passes", "[RED-5][RED-6]") {
  with_group(2, [](const place_group& group) {
    std::vector<shard_spec> layout(20, {.size = 77, .place = 1});
    layout.push_back({.size = 700'001, .place = 0});
    auto in = sharded_array<char>::allocate(group, layout);
    in.copy_from_host(std::vector<char>(in.size()));
    std::vector<std::uint64_t> indices(in.size());
    std::iota(indices.begin(), indices.end(), std::uint64_t{0});
    CHECK(mix_bulky_indices(group, in) == model::reduce(indices, std::uint64_t{0}, mix{}));
  });
}

TEST_CASE("a wider initial value widens the reduction", "[RED-23]") {
  with_group(2, [](const place_group& group) {
    const auto bytes = upload(group, std::vector<std::uint8_t>(1000, 200));
    CHECK(reduce(group, bytes, std::size_t{1}, std::plus<>()) == 200'001);
    CHECK(transform_reduce(group, bytes, 0, std::plus<>(), is_large{}) == 1000);
    const auto negative = upload(group, std::vector{-5, -6});
    CHECK(reduce(group, negative, std::size_t{1}, std::plus<>()) == -10);
    CHECK(reduce(group, negative, 0U, std::plus<>()) == -11);
    const auto can_reduce_into = []<class In, class Out>(In /*term*/, Out /*result*/) {
      return requires(const place_group& on, const sharded_array<In>& in, device_scalar<Out>& out) {
        reduce_into(on, in, 0, std::plus<>(), out);
      };
    };
    CHECK(can_reduce_into(1, 0.5));
    CHECK(!can_reduce_into(0.5, 1));
  });
}

TEST_CASE("a lambda's terms are rounded and then summed", "[RED-6][RED-10][RED-12]") {
  check_on_groups(check_transformed_sums, 40);
}

TEST_CASE("an update and its sums share a pass", "[RED-7][RED-8][RED-12]") {
  check_on_groups(check_fused_update, 40);
}

TEST_CASE("sums that share a pass need a scalar each, and keep a zero's sign", "[RED-8][RED-13]") {
  with_group(2, [](const place_group& group) {
    const auto zeros = upload(group, std::vector(3, -0.0F));
    device_scalar<float> a(group, 9);
    device_scalar<float> b(group, 9);
    check_refused({"transform_sums_into", "two results"},
                  [&] { transform_sums_into(group, zip(reads(zeros)), value_and_double{}, a, a); });
    CHECK(a.get() == 9);
    transform_sums_into(group, zip(reads(zeros)), value_and_double{}, a, b);
    CHECK(same_bits({a.get(), b.get()}, std::vector(2, -0.0F)));
    const auto none = zeros.slice(0, 0);
    CHECK(same_value(transform_sums(group, zip(reads(none)), value_and_double{}), {0.0F, 0.0F}));
  });
}

}  // namespace sharded::test
