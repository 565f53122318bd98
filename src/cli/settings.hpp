#pragma once

#include "request.hpp"

#include <string_view>

// Values of flags and of environment variables. `source` names the one or the other in messages.
namespace sharded::cli {

/// Empty if the variable is not set.
[[nodiscard]] std::string_view environment(const char* name);

/// Nothing for "auto".
[[nodiscard]] std::optional<backend_kind> parse_backend(std::string_view source,
                                                        std::string_view text);
[[nodiscard]] place_kind parse_place_kind(std::string_view source, std::string_view text);
[[nodiscard]] engine_kind parse_engine(std::string_view source, std::string_view text);
[[nodiscard]] preconditioner_kind parse_preconditioner(std::string_view source,
                                                       std::string_view text);
[[nodiscard]] residual_norm parse_norm(std::string_view source, std::string_view text);
[[nodiscard]] double parse_tolerance(std::string_view source, std::string_view text);
[[nodiscard]] std::size_t parse_iterations(std::string_view source, std::string_view text);
[[nodiscard]] std::size_t parse_place_count(std::string_view source, std::string_view text);
[[nodiscard]] std::uint64_t parse_seed(std::string_view source, std::string_view text);
/// Of tiles or of columns.
[[nodiscard]] std::size_t parse_count(std::string_view source, std::string_view text);
/// Rows separated by commas, never decreasing. Empty text is no cut: one place.
[[nodiscard]] std::vector<std::size_t> parse_split(std::string_view source, std::string_view text);

}  // namespace sharded::cli
