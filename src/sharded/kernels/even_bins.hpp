#pragma once

#include <sharded/core/config.hpp>
#include <sharded/kernels/rounded.hpp>

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>

// Each gives a sample's bin among `bins` equal parts of `[lower, upper)`, as spec/reductions.md
// defines it, or `bins` for a sample in none. The bounds are finite and ascending.
namespace sharded::detail {

/// Exact, with no division for each sample.
class integer_bins {
 public:
  template <std::integral Bound>
  integer_bins(Bound lower, Bound upper, std::size_t bins) noexcept
      : lower_(static_cast<std::uint64_t>(lower)),
        range_(static_cast<std::uint64_t>(upper) - lower_),
        bins_(bins),
        whole_(bins / range_),
        fraction_(static_cast<std::uint64_t>((wide{bins % range_} << 64U) / range_)) {}

  template <std::integral Sample>
  SHARDED_FN std::size_t operator()(Sample sample) const {
    // A sample below the range wraps to an offset above it.
    // NOLINTNEXTLINE(*-signed-char-misuse, cert-str34-c)
    const std::uint64_t offset = static_cast<std::uint64_t>(sample) - lower_;
    if (offset >= range_) {
      return bins_;
    }
    if (range_ >> 32U == 0) {
      // Rounding the fraction up adds less than 1 / range, which cannot reach the next bin.
      const std::uint64_t narrow = static_cast<std::uint32_t>(offset);
      return (narrow * whole_) +
             static_cast<std::uint64_t>((wide{narrow} * (fraction_ + 1)) >> 64U);
    }
    // The fraction was rounded down, so this is the bin or the one before it.
    const std::uint64_t bin =
        (offset * whole_) + static_cast<std::uint64_t>((wide{offset} * fraction_) >> 64U);
    return wide{bin + 1} * range_ <= wide{offset} * bins_ ? bin + 1 : bin;
  }

 private:
  using wide = __uint128_t;

  std::uint64_t lower_;
  std::uint64_t range_;
  std::uint64_t bins_;
  std::uint64_t whole_;  // With `fraction_`, bins over range in fixed point.
  std::uint64_t fraction_;
};

/// It divides last, so a sample that lies exactly on a round edge gets the bin above it.
class real_bins {
 public:
  template <std::floating_point Bound>
  real_bins(Bound lower, Bound upper, std::size_t bins) noexcept
      : lower_(static_cast<double>(lower)),
        upper_(static_cast<double>(upper)),
        bins_(bins),
        scale_(std::isfinite((upper_ - lower_) * static_cast<double>(bins)) ? 1 : 0x1p-66),
        origin_(multiply_rounded(lower_, scale_)),
        range_(offset_of(upper_)) {}

  template <std::floating_point Sample>
  SHARDED_FN std::size_t operator()(Sample sample) const {
    const auto value = static_cast<double>(sample);
    if (value >= lower_ && value < upper_) {
      const auto bin = static_cast<std::size_t>(
          multiply_rounded(offset_of(value), static_cast<double>(bins_)) / range_);
      return bin < bins_ ? bin : bins_ - 1;
    }
    return bins_;
  }

 private:
  [[nodiscard]] SHARDED_FN double offset_of(double value) const {
    return add_rounded(multiply_rounded(value, scale_), -origin_);
  }

  double lower_;
  double upper_;
  std::size_t bins_;
  double scale_;  // Keeps the widest ranges from overflowing.
  double origin_;
  double range_;
};

}  // namespace sharded::detail
