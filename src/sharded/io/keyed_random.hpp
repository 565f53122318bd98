#pragma once

#include <cstdint>

namespace sharded::detail {

/// SplitMix64, started from a key: a row's numbers need none of another row's, and unlike the
/// standard distributions they are the same with every library.
class keyed_random {
 public:
  /// Streams of different purposes are unrelated, even for one key.
  enum class purpose : std::uint8_t { columns = 1, values, edge_counts };

  keyed_random(purpose use, std::uint64_t key)
      : counter_(mix(mix(static_cast<std::uint64_t>(use)) + key)) {}

  [[nodiscard]] std::uint64_t bits() { return mix(counter_ += 0x9E3779B97F4A7C15U); }

  /// Uniform in `[0, bound)`, for a bound of at most 2^32.
  [[nodiscard]] std::uint64_t below(std::uint64_t bound) {
    const std::uint64_t word = bits();
    return (((word >> 32U) * bound) + (((word & 0xFFFFFFFFU) * bound) >> 32U)) >> 32U;
  }

  /// Uniform in [-1, 1], with a full mantissa.
  [[nodiscard]] double value() {
    return static_cast<double>(static_cast<std::int64_t>(bits())) * 0x1p-63;
  }

 private:
  static constexpr std::uint64_t mix(std::uint64_t word) {
    word = (word ^ (word >> 30U)) * 0xBF58476D1CE4E5B9U;
    word = (word ^ (word >> 27U)) * 0x94D049BB133111EBU;
    return word ^ (word >> 31U);
  }

  std::uint64_t counter_;
};

}  // namespace sharded::detail
