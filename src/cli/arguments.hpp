#pragma once

#include "request.hpp"

#include <string>
#include <variant>

namespace sharded::cli {

/// What to run, or the text that --help or --version asks for. Throws on bad usage.
[[nodiscard]] std::variant<request, std::string> parse_arguments(int argc, const char* const* argv);

[[nodiscard]] std::string help_text();

}  // namespace sharded::cli
