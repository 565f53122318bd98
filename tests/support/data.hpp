#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <vector>

namespace sharded::test {

/// Values in (-1, 1) that use the whole mantissa, so that their sum depends on its order.
template <std::floating_point T>
[[nodiscard]] std::vector<T> random_values(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<T> values(count);
  for (T& value : values) {
    value = static_cast<T>(static_cast<double>(static_cast<std::int64_t>(random())) * 0x1p-63);
  }
  return values;
}

/// Equality of representations: it tells the two zeros apart, and a NaN equals itself.
template <class T>
[[nodiscard]] bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() &&
         (a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) ==
                           0);  // NOLINT(*-memory-comparison, cert-*)
}

}  // namespace sharded::test
