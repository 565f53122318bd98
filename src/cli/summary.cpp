#include "summary.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace sharded::cli {
namespace {

using wide = long double;
static_assert(std::numeric_limits<wide>::max_exponent >
                  4 * std::numeric_limits<double>::max_exponent,
              "sums of squares of doubles must fit");

/// Neumaier's sum: what each addition rounds away is added up apart.
class compensated_sum {
 public:
  void add(wide value) {
    const wide next = sum_ + value;
    lost_ += std::abs(sum_) >= std::abs(value) ? (sum_ - next) + value : (value - next) + sum_;
    sum_ = next;
  }

  [[nodiscard]] wide total() const { return sum_ + lost_; }

 private:
  wide sum_ = 0;
  wide lost_ = 0;
};

std::string digest_of(std::span<const double> values) {
  constexpr std::uint64_t canonical_nan = 0x7FF8000000000000U;
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (const double value : values) {
    const std::uint64_t bits =
        std::isnan(value) ? canonical_nan : std::bit_cast<std::uint64_t>(value);
    for (unsigned shift = 0; shift < 64; shift += 8) {
      hash = (hash ^ ((bits >> shift) & 0xFFU)) * 0x100000001B3U;
    }
  }
  return fmt::format("{:016x}", hash);
}

/// The sign of a NaN means nothing, and would be printed.
double unsigned_if_nan(double value) {
  return std::isnan(value) ? std::abs(value) : value;
}

}  // namespace

vector_summary summarize(std::span<const double> values) {
  compensated_sum sum;
  compensated_sum squares;
  // Infinities would turn the compensation into NaN, so they are summed apart.
  double odd_sum = 0;
  double odd_norm = 0;
  for (const double value : values) {
    if (std::isfinite(value)) {
      const auto widened = static_cast<wide>(value);
      sum.add(widened);
      squares.add(widened * widened);
    } else {
      odd_sum += value;
      odd_norm += std::abs(value);
    }
  }
  const bool finite = odd_norm == 0;
  return {.sum = finite ? static_cast<double>(sum.total()) : unsigned_if_nan(odd_sum),
          .norm2 = finite ? static_cast<double>(std::sqrt(squares.total())) : odd_norm,
          .digest = digest_of(values)};
}

}  // namespace sharded::cli
