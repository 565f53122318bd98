#pragma once

#include <sharded/io/line_reader.hpp>
#include <sharded/io/matrix_shape.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sharded::detail {

enum class market_object : std::uint8_t { matrix, vector };
enum class market_format : std::uint8_t { coordinate, array };
enum class market_field : std::uint8_t { real, integer, pattern };
enum class market_symmetry : std::uint8_t { general, symmetric, skew };

/// The first line of a Matrix Market file.
struct market_banner {
  market_object object;
  market_format format;
  market_field field;
  market_symmetry symmetry;
};

/// The banner and the size line. A vector object has one column.
struct market_header {
  market_banner banner;
  matrix_shape shape;
  std::size_t entries;  ///< How many the file says it lists.
  std::size_t size_line;
};

/// The next line that is not blank, without its indent. An empty file is refused.
[[nodiscard]] std::string_view first_line(line_reader& lines);

/// Nothing if `line` is no banner. One that is malformed, or that says complex, is refused.
[[nodiscard]] std::optional<market_banner> parse_banner(const line_reader& lines,
                                                        std::string_view line);

/// Whether the line begins as a banner does, whatever follows.
[[nodiscard]] bool resembles_banner(std::string_view line);

[[nodiscard]] market_header read_size_line(line_reader& lines, const market_banner& banner);

}  // namespace sharded::detail
