#pragma once

#include <sharded/core/config.hpp>
#include <sharded/core/error.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <limits>
#include <locale>
#include <span>
#include <sstream>
#include <string>
#include <string_view>

namespace sharded::detail {

/// The parts, streamed one after another whatever the global locale is.
template <class... Parts>
[[nodiscard]] std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// Throws `error` with the message "call: parts".
template <class... Parts>
[[noreturn]] void fail(error_code code, std::string_view call, const Parts&... parts) {
  throw error(code, concat(call, ": ", parts...));
}

/// Throws `error_code::invalid_argument`.
template <class... Parts>
[[noreturn]] void refuse(std::string_view call, const Parts&... parts) {
  fail(error_code::invalid_argument, call, parts...);
}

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

/// Runs clean-up where nothing may be thrown, and returns what it would have thrown.
template <std::invocable Action>
std::exception_ptr quietly(const Action& action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace sharded::detail
