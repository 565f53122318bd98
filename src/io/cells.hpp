#pragma once

// One line of a table: its cells, and whether it is a comment, a heading or a row of numbers.

#include "io/line_reader.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace sharded::detail {

/// `blanks` is any run of spaces and tabs.
enum class separator : char { semicolon = ';', comma = ',', tab = '\t', blanks = ' ' };

struct cell {
  std::string_view text;  ///< Without its quotes, and without the blanks around it.
  bool quoted = false;

  [[nodiscard]] bool is_empty() const { return text.empty(); }
  /// With a decimal point or a decimal comma.
  [[nodiscard]] bool is_number() const;
  /// Digits alone, after any minus sign.
  [[nodiscard]] bool is_digits() const;
  /// This number, as an index is written.
  [[nodiscard]] bool is_count(std::size_t count) const;
};

/// Replaces `cells` with those of `line`, up to the last that is not empty. A `%` after a number
/// stays with its cell, with all that follows, for `fields` to tell a comment from a percentage.
void split_cells(std::string_view line, separator between, std::vector<cell>& cells);

/// Whether these are `next` and the numbers after it. pandas names its columns so, from 0.
[[nodiscard]] bool counts_from(std::size_t next, std::span<const cell> cells);

/// The separator that makes numbers of all but the first cell, or else the likeliest.
[[nodiscard]] separator separator_of(std::string_view line);

/// Whether a cell starts as a title or a name does, and as no number does, however it is written.
[[nodiscard]] bool is_text(std::string_view cell);

/// Whether a cell is a word that programs write in place of a number, such as NA or TRUE.
[[nodiscard]] bool stands_for_a_value(std::string_view cell);

/// Whether a cell is one of the usual names of a column that numbers the rows.
[[nodiscard]] bool names_an_index(std::string_view cell);

/// Whether `text` could be one number with `mark` between its thousands, as in 1,250.5.
[[nodiscard]] bool is_grouped_number(std::string_view text, char mark);

/// Refuses a line that starts as a comment does and may be something else.
void check_comment(const line_reader& lines, std::string_view line, bool after_a_value);

}  // namespace sharded::detail
