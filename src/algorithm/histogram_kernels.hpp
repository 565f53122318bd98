#pragma once

#include <sharded/core/config.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/detail/kernels/entries.hpp>

#if defined(__CUDACC__)
#include "algorithm/cuda/histogram.cuh"
#endif

#include <algorithm>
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

/// Exact too, for integers between bounds that are not whole or do not fit in 64 bits. It counts in
/// the largest power of two, up to 1, of which both bounds are multiples.
class fraction_bins {
 public:
  /// The range times the most bins then fits in 128 bits.
  static constexpr int bits = 98;

  [[nodiscard]] static bool can_hold(long double lower, long double upper) noexcept {
    const long double largest = std::max({std::abs(lower), std::abs(upper), 1.0L});
    return std::ldexp(largest, fraction_bits(lower, upper)) < std::ldexp(1.0L, bits);
  }

  fraction_bins(long double lower, long double upper, std::size_t bins) noexcept
      : first_(static_cast<wide>(std::ceil(lower))),
        end_(static_cast<wide>(std::ceil(upper))),
        one_(wide{1} << fraction_bits(lower, upper)),  // NOLINT(*-signed-bitwise)
        lower_(static_cast<wide>(lower * static_cast<long double>(one_))),
        range_(static_cast<wide>(upper * static_cast<long double>(one_)) - lower_),
        bins_(bins),
        slope_(static_cast<double>(bins) / static_cast<double>(range_)) {}

  template <std::integral Sample>
  SHARDED_FN std::size_t operator()(Sample sample) const {
    const wide value = sample;  // NOLINT(*-signed-char-misuse, cert-str34-c)
    if (value < first_ || value >= end_) {
      return bins_;
    }
    const wide offset = (value * one_) - lower_;
    // The estimate is the bin or a neighbour.
    const auto bin = static_cast<std::size_t>(static_cast<double>(offset) * slope_);
    const wide excess = (offset * wide{bins_}) - (wide{bin} * range_);
    return bin + (excess >= range_ ? 1 : 0) - (excess < 0 ? 1 : 0);
  }

 private:
  using wide = __int128_t;

  /// Or `bits`, if that is fewer.
  [[nodiscard]] static int fraction_bits(long double lower, long double upper) noexcept {
    int count = 0;
    for (; count < bits && (std::trunc(lower) != lower || std::trunc(upper) != upper); ++count) {
      lower *= 2;
      upper *= 2;
    }
    return count;
  }

  wide first_;  // The least integer in the range, and the least past it.
  wide end_;
  wide one_;
  wide lower_;
  wide range_;
  std::size_t bins_;
  double slope_;
};

/// It divides last, so a sample that lies exactly on a round edge gets the bin above it.
class real_bins {
 public:
  real_bins(double lower, double upper, std::size_t bins) noexcept
      : lower_(lower),
        upper_(upper),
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

inline namespace SHARDED_COMPILER_MODE {

/// Writes how many of `count` samples, which is not zero, fall in each bin. `bin_of` gives `bins`
/// for a sample in none.
template <class Sample, class Binning>
struct histogram_kernel {
  const Sample* samples;
  std::size_t count;
  Binning bin_of;
  std::size_t* partials;
  std::size_t bins;

  void on_host(const host_launch& /*launch*/) const {
    // A local copy, or every increment would make the loop reload the members.
    const histogram_kernel job = *this;
    std::fill_n(job.partials, job.bins, 0);
    for (std::size_t i = 0; i < job.count; ++i) {
      if (const std::size_t bin = job.bin_of(job.samples[i]); bin < job.bins) {
        ++job.partials[bin];
      }
    }
  }

#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    device::histogram(launch, samples, count, bin_of, partials, bins);
  }
#endif
};

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
