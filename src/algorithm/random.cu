#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/random.hpp>
#include <sharded/detail/core/checks.hpp>

#include "algorithm/random_numbers.hpp"
#include "core/element_types.hpp"

#include <cmath>
#include <iomanip>
#include <limits>

namespace sharded::detail {
namespace {

// The upper half of the counter, so that the two distributions are independent under one seed.
constexpr std::uint64_t uniform_stream = 0;
constexpr std::uint64_t normal_stream = 1;

template <real_number T>
struct draw_uniform_real {
  static constexpr int digits = std::numeric_limits<T>::digits;
  static constexpr T unit = std::numeric_limits<T>::epsilon() / 2;

  draw_uniform_real(std::uint64_t key, T from, T to) noexcept
      : seed(key),
        low(from),
        high(to),
        scale(std::isinf(to - from) ? 2 : 1),
        start(from / scale),
        width((to / scale) - start) {}

  std::uint64_t seed;
  T low;
  T high;
  T scale;  ///< Keeps the width finite.
  T start;
  T width;

  SHARDED_FN void operator()(T& out, std::size_t index) const {
    const std::uint64_t steps = philox({index, uniform_stream}, seed).low >> (64 - digits);
    const T fraction = multiply_rounded(static_cast<T>(steps), unit);
    const T value = multiply_rounded(scale, add_rounded(start, multiply_rounded(fraction, width)));
    // Rounding gives each bound half a share of the draws, so this makes that of `low` whole.
    out = value < high ? value : low;
  }
};

template <class T>
struct draw_uniform_integer {
  std::uint64_t seed;
  std::uint64_t low;
  std::uint64_t last;  ///< Counted from `low`.

  SHARDED_FN void operator()(T& out, std::size_t index) const {
    out = static_cast<T>(low + integer_up_to(last, philox({index, uniform_stream}, seed)));
  }
};

template <real_number T>
struct draw_normal {
  std::uint64_t seed;
  double mean;
  double stddev;

  SHARDED_FN void operator()(T& out, std::size_t index) const {
    const double z = standard_normal(philox({index, normal_stream}, seed));
    out = static_cast<T>(add_rounded(mean, multiply_rounded(stddev, z)));
  }
};

template <class T, class Draw>
void draw_elements(located<place_group> group, std::string_view call, const raw_array& out,
                   const Draw& draw, blocking mode) {
  run_elementwise(group, call, zip(writes_as<T>(out), global_index), draw, mode);
}

}  // namespace

template <real_number T>
void uniform_reals(located<place_group> group, const raw_array& out, std::uint64_t seed, T low,
                   T high, blocking mode) {
  if (!std::isfinite(low) || !std::isfinite(high) || low >= high) {
    refuse("generate_uniform", "in the elements' type the range is [", low, ", ", high,
           "); give finite bounds, the lower one less than the upper");
  }
  draw_elements<T>(group, "generate_uniform", out, draw_uniform_real<T>(seed, low, high), mode);
}

template <number T>
void uniform_integers(located<place_group> group, const raw_array& out, std::uint64_t seed,
                      long double low, long double high, long double greatest, blocking mode) {
  if (std::trunc(high) != high || high <= low || high > greatest + 1) {
    refuse("generate_uniform", std::setprecision(20), "the range is [", low, ", ", high,
           "); give a whole upper bound that is above the lower one, and at most ", greatest + 1);
  }
  const auto size = static_cast<std::uint64_t>(std::abs(low));
  draw_elements<T>(group, "generate_uniform", out,
                   draw_uniform_integer<T>{seed, low < 0 ? 0 - size : size,
                                           static_cast<std::uint64_t>(high - 1 - low)},
                   mode);
}

template <real_number T>
void normal_reals(located<place_group> group, const raw_array& out, std::uint64_t seed, T mean,
                  T stddev, blocking mode) {
  if (stddev < 0) {
    refuse("generate_normal", "stddev is ", stddev, "; it must not be negative");
  }
  if (!std::isfinite(std::abs(mean) + (static_cast<T>(normal_bound) * stddev))) {
    refuse("generate_normal", "mean is ", mean, " and stddev ", stddev, "; every value within ",
           normal_bound, " standard deviations of the mean must be finite in the elements' type");
  }
  draw_elements<T>(group, "generate_normal", out,
                   draw_normal<T>{seed, static_cast<double>(mean), static_cast<double>(stddev)},
                   mode);
}

SHARDED_INSTANTIATE(REAL, uniform_reals);
SHARDED_INSTANTIATE(UNSIGNED, uniform_integers);
SHARDED_INSTANTIATE(REAL, normal_reals);

}  // namespace sharded::detail
