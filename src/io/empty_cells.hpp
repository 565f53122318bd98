#pragma once

#include "io/line_reader.hpp"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <utility>

namespace sharded::detail {

/// A spreadsheet saves an empty cell of a column as a blank line. So one is skipped only in a list
/// that has the expected length without it, or else beside a comment or after the last value.
class empty_cell_check {
 public:
  empty_cell_check(const line_reader& lines, std::optional<std::size_t> length)
      : lines_(&lines), expected_length_(length) {}

  void comment() {
    pass_blanks_before(lines_->line());
    after_comment_ = true;
  }

  void value() {
    const std::size_t start = previous_ + 1;
    const bool gap = pass_blanks_before(lines_->line());
    if (!std::exchange(after_comment_, false) && gap) {
      first_gap_ = std::min(first_gap_, start);
      if (!expected_length_) {
        reject(start);
      }
    }
  }

  void end(std::size_t length) {
    pass_blanks_before(lines_->line() + 1);
    const std::size_t expected = expected_length_.value_or(length);
    if (length < expected && first_blank_ != no_line) {
      reject(first_gap_ != no_line ? first_gap_ : first_blank_, "the list has ", length,
             " values, not ", expected, ", and ");
    }
    if (length > expected && first_gap_ != no_line) {
      reject(first_gap_);
    }
  }

 private:
  static constexpr std::size_t no_line = std::numeric_limits<std::size_t>::max();

  /// Whether there are any.
  bool pass_blanks_before(std::size_t line) {
    const std::size_t start = std::exchange(previous_, line) + 1;
    if (start < line) {
      first_blank_ = std::min(first_blank_, start);
    }
    return start < line;
  }

  template <class... Parts>
  [[noreturn]] void reject(std::size_t line, const Parts&... lead) const {
    fail(error_code::bad_input, lines_->where(line), lead...,
         "this blank line may be an empty cell; put a number there, or remove the line");
  }

  const line_reader* lines_;
  std::optional<std::size_t> expected_length_;
  std::size_t first_blank_ = no_line;
  std::size_t first_gap_ = no_line;  ///< The first before a value and beside no comment.
  std::size_t previous_ = 0;         ///< The last line that was not blank.
  bool after_comment_ = false;
};

}  // namespace sharded::detail
