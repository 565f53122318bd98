#pragma once

#include <sharded/core/error.hpp>

#include <fmt/core.h>

#include <utility>

namespace sharded::cli {

/// Ends the command with status 2.
template <class... Values>
[[noreturn]] void bad_usage(fmt::format_string<Values...> format, Values&&... values) {
  throw error(error_code::invalid_argument, fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace sharded::cli
