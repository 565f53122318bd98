#pragma once

#include <sharded/core/config.hpp>
#include <sharded/core/fail.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

namespace sharded::detail {

/// The largest size in bytes or elements. Half the range is left so that rounding up cannot wrap.
inline constexpr std::size_t max_size = std::numeric_limits<std::int64_t>::max();

/// `count * element_size`, or `error_code::too_large`.
[[nodiscard]] inline std::size_t checked_bytes(std::string_view call, std::size_t count,
                                               std::size_t element_size) {
  if (element_size != 0 && count > max_size / element_size) {
    fail(error_code::too_large, call, count, " elements of ", element_size,
         " bytes do not fit in an address space; check for a negative or overflowed size");
  }
  return count * element_size;
}

/// The sum of the sizes, or `error_code::too_large`.
[[nodiscard]] inline std::size_t checked_total(std::string_view call,
                                               std::span<const std::size_t> sizes) {
  std::size_t total = 0;
  for (const std::size_t size : sizes) {
    if (size > max_size - total) {
      fail(error_code::too_large, call, "the sizes overflow when ", size,
           " is added; check for a negative or overflowed size");
    }
    total += size;
  }
  return total;
}

[[nodiscard]] SHARDED_FN constexpr std::size_t ceil_div(std::size_t value, std::size_t unit) {
  return (value / unit) + (value % unit != 0 ? 1 : 0);
}

[[nodiscard]] SHARDED_FN constexpr std::size_t round_up(std::size_t value, std::size_t unit) {
  return ceil_div(value, unit) * unit;
}

}  // namespace sharded::detail
