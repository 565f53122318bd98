#pragma once

#include <sharded/core/error.hpp>

#include <cstdint>
#include <string_view>

namespace sharded::cli {

enum exit_status : std::uint8_t { done = 0, failed = 1, refused = 2 };

[[nodiscard]] exit_status status_of(error_code code);

/// Writes one line to standard error: the command's name, `context` and the message.
void complain(std::string_view message, std::string_view context = "");

/// Complains of the exception that is being handled.
[[nodiscard]] exit_status complain_of_exception(std::string_view context = "");

}  // namespace sharded::cli
