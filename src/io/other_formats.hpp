#pragma once

// Names the formats that the library does not read, and says how to convert each.

#include "io/line_reader.hpp"

#include <optional>
#include <string>
#include <string_view>

namespace sharded::detail {

/// What a file is and what to do with it, if its first bytes are those of a known binary format.
[[nodiscard]] std::optional<std::string> binary_format_of(std::string_view head);

/// Refuses a matrix file whose current line, `first`, is no banner.
[[noreturn]] void reject_other_format(line_reader& lines, std::string_view first);

}  // namespace sharded::detail
