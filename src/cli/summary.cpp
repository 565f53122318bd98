#include "summary.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <limits>

namespace sharded::cli {
namespace {

std::uint64_t hashed(std::uint64_t hash, double value) {
  constexpr std::uint64_t canonical_nan = 0x7FF8000000000000U;
  const std::uint64_t bits =
      std::isnan(value) ? canonical_nan : std::bit_cast<std::uint64_t>(value);
  for (unsigned shift = 0; shift < 64; shift += 8) {
    hash = (hash ^ ((bits >> shift) & 0xFFU)) * 0x100000001B3U;
  }
  return hash;
}

/// The sign of a NaN means nothing, and would be printed.
double unsigned_if_nan(double value) {
  return std::isnan(value) ? std::abs(value) : value;
}

}  // namespace

void running_summary::compensated_sum::add(wide value) {
  const wide next = sum + value;
  lost += std::abs(sum) >= std::abs(value) ? (sum - next) + value : (value - next) + sum;
  sum = next;
}

void running_summary::add(std::span<const double> values) {
  static_assert(
      std::numeric_limits<wide>::max_exponent > 4 * std::numeric_limits<double>::max_exponent,
      "sums of squares of doubles must fit");
  for (const double value : values) {
    if (std::isfinite(value)) {
      const auto widened = static_cast<wide>(value);
      sum_.add(widened);
      squares_.add(widened * widened);
    } else {
      odd_sum_ += value;
      odd_norm_ += std::abs(value);
    }
    hash_ = hashed(hash_, value);
  }
}

vector_summary running_summary::result() const {
  const bool finite = odd_norm_ == 0;
  return {.sum = finite ? static_cast<double>(sum_.total()) : unsigned_if_nan(odd_sum_),
          .norm2 = finite ? static_cast<double>(std::sqrt(squares_.total())) : odd_norm_,
          .digest = fmt::format("{:016x}", hash_)};
}

}  // namespace sharded::cli
