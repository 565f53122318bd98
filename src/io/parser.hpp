#pragma once

// The syntax of Matrix Market: fields and numbers, the header, and the entries.

#include <sharded/core/host_csr.hpp>

#include "io/line_reader.hpp"

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace sharded::detail {

/// Takes the blank-separated fields of one line from left to right, up to any `%` comment.
/// Usual spellings are parsed in place, inline; the rest, and every refusal, are out of line.
class fields {
 public:
  fields(const line_reader& lines, std::string_view line) : lines_(&lines), rest_(line) {
    advance(0);
  }

  [[nodiscard]] bool empty() const noexcept { return rest_.empty() || rest_.front() == '%'; }

  /// What has not been taken, with any comment.
  [[nodiscard]] std::string_view rest() const noexcept { return rest_; }

  /// The next field. `what` names it if it is missing.
  std::string_view word(std::string_view what);

  /// A whole number that is not negative.
  [[nodiscard]] std::size_t count(std::string_view what) {
    std::size_t value = 0;
    return take_digits(value) ? value : unusual_count(what);
  }

  template <sparse_value T>
  [[nodiscard]] T real() {
    T value = 0;
    const char* const begin = std::to_address(rest_.begin());
    const auto [stop, status] = std::from_chars(begin, begin + rest_.size(), value);
    const auto length = static_cast<std::size_t>(stop - begin);
    if (status == std::errc{} && length == rest_.size()) {
      rest_.remove_prefix(length);
      return value;
    }
    const std::string_view field = rest_;
    if (status != std::errc{} || !take(length)) {
      value = unusual_real<T>();
    }
    if (rest_.starts_with('%')) {
      reject_percent_sign(field);
    }
    return value;
  }

  /// A whole number that `T` holds exactly.
  template <sparse_value T>
  [[nodiscard]] T integer() {
    const std::string_view field = rest_;
    const bool negative = rest_.starts_with('-');
    rest_.remove_prefix(negative ? 1 : 0);
    constexpr std::size_t exact_up_to = std::size_t{1} << std::numeric_limits<T>::digits;
    if (std::size_t size = 0; take_digits(size) && size <= exact_up_to && !rest_.starts_with('%')) {
      return negative ? -static_cast<T>(size) : static_cast<T>(size);
    }
    rest_ = field;
    return unusual_integer<T>();
  }

  /// Refuses a field that is left. `form` says what the line should hold.
  void finish(std::string_view form) const {
    if (!empty()) {
      reject_extra(form);
    }
  }

 private:
  static constexpr bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

  void advance(std::size_t length) {
    while (length < rest_.size() && is_blank(rest_[length])) {
      ++length;
    }
    rest_.remove_prefix(length);
  }

  /// Takes `length` characters if they are a whole field.
  bool take(std::size_t length) {
    if (length == 0 || (length < rest_.size() && !is_blank(rest_[length]))) {
      return false;
    }
    advance(length);
    return true;
  }

  /// Too few digits to overflow, which makes this much faster than `from_chars`.
  bool take_digits(std::size_t& value) {
    const std::string_view text = rest_.substr(0, 18);
    std::size_t length = 0;
    for (; length < text.size() && text[length] >= '0' && text[length] <= '9'; ++length) {
      value = (value * 10) + static_cast<std::size_t>(text[length] - '0');
    }
    return take(length);
  }

  std::size_t unusual_count(std::string_view what);
  template <sparse_value T>
  T unusual_real();
  template <sparse_value T>
  T unusual_integer();
  /// Returns if the `%` after `field`, which has been taken, starts a comment.
  void reject_percent_sign(std::string_view field) const;
  [[noreturn]] void reject_extra(std::string_view form) const;

  const line_reader* lines_;
  std::string_view rest_;
};

[[nodiscard]] std::string lower_case(std::string_view text);

/// Without the blanks at either end.
[[nodiscard]] std::string_view trimmed(std::string_view text);

/// Whether all of `text` is one number in a spelling that `fields::real` knows.
[[nodiscard]] bool spells_a_number(std::string_view text);

/// Whether nothing but numbers follows the first character, with no blank before the first of them:
/// `#12`, or `%12,5`, which is how Turkish writes a percentage.
[[nodiscard]] bool is_number_after_mark(std::string_view text);

/// The next line that is neither blank nor a comment. It is empty only at the end.
[[nodiscard]] inline fields next_fields(line_reader& lines) {
  while (lines.next()) {
    if (const fields found(lines, lines.text()); !found.empty()) {
      return found;
    }
  }
  return {lines, ""};
}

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

template <sparse_value T>
struct triplet {
  std::int32_t row;
  std::int32_t col;
  T value;
};

/// Appends the entry on each of the remaining lines to `listed`, zero-based, and refuses more than
/// `most`. Those before a refusal stay. An array's entries are left at (0, 0).
template <sparse_value T>
void parse_entries(line_reader& lines, const market_header& header, std::size_t most,
                   std::vector<triplet<T>>& listed);

}  // namespace sharded::detail
