#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <string>
#include <string_view>

// The pieces that all the text reports are made of.
namespace sharded::cli {

/// 1,048,576
[[nodiscard]] inline std::string with_commas(std::size_t count) {
  return count < 1000 ? std::to_string(count)
                      : fmt::format("{},{:03}", with_commas(count / 1000), count % 1000);
}

/// "1 row" or "2,000 rows".
[[nodiscard]] inline std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

/// The column in which the value of a field starts.
inline constexpr std::size_t field_indent = 9;

/// One line of a report.
[[nodiscard]] inline std::string field(std::string_view name, std::string_view value) {
  return fmt::format("{:<{}} {}\n", name, field_indent - 1, value);
}

}  // namespace sharded::cli
