#include "io/parser.hpp"

#include "core/element_types.hpp"
#include "core/escape.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <utility>

namespace sharded::detail {
namespace {

constexpr std::size_t none = std::string_view::npos;

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

/// `invalid_argument` unless all of `text` is one number.
template <class Number>
std::errc parse_whole(std::string_view text, Number& value) {
  const char* const end = std::to_address(text.end());
  const auto [stop, status] = std::from_chars(std::to_address(text.begin()), end, value);
  return stop == end ? status : std::errc::invalid_argument;
}

std::string_view without_plus(std::string_view token) {
  return token.starts_with('+') && !token.starts_with("+-") ? token.substr(1) : token;
}

/// The token as `from_chars` wants it. Fortran writes 1.5D+03, and 1.5-100 for lack of room.
std::string in_c_spelling(std::string_view token) {
  std::string text(without_plus(token));
  std::ranges::replace_if(text, [](char c) { return c == 'D' || c == 'd' || c == 'E'; }, 'e');
  const std::size_t sign = text.find_last_of("+-");
  if (sign != none && sign + 4 == text.size() && text.find('.') < sign &&
      is_digit(text[sign - 1])) {
    return concat(text.substr(0, sign), 'e', text.substr(sign));
  }
  return text;
}

std::string_view mantissa_of(std::string_view number) {
  return number.substr(0, number.find('e'));
}

/// Whether a number that is out of range is too small, rather than too large.
bool underflows(std::string_view number) {
  const std::string_view mantissa = mantissa_of(number);
  std::int32_t exponent = 0;
  if (mantissa.size() < number.size()) {
    const std::string_view digits = without_plus(number.substr(mantissa.size() + 1));
    if (parse_whole(digits, exponent) != std::errc{}) {
      return digits.starts_with('-');
    }
  }
  const auto point = static_cast<std::int64_t>(std::min(mantissa.find('.'), mantissa.size()));
  return point - static_cast<std::int64_t>(mantissa.find_first_of("123456789")) + exponent < 0;
}

/// The digits of a number's mantissa, without the zeros at either end.
std::string significant_digits(std::string_view number) {
  std::string digits(mantissa_of(number));
  std::erase_if(digits, [](char c) { return !is_digit(c); });
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits.erase(0, digits.find_first_not_of('0'));
}

/// Whether `value`, which `number` was rounded to, is a whole number and equal to it.
bool is_exact_integer(std::string_view number, double value) {
  if (!std::isfinite(value) || value != std::floor(value)) {
    return false;
  }
  std::array<char, std::numeric_limits<double>::max_exponent10 + 2> text{};
  char* const end =
      std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed, 0).ptr;
  return significant_digits({text.data(), end}) == significant_digits(number);
}

template <sparse_value T>
constexpr std::string_view type_name = std::same_as<T, float> ? "float" : "double";

std::string_view advice_for(std::string_view token) {
  if (token == R"("")") {
    return "; it is an empty cell, so put a number in it";
  }
  if (token.starts_with('#') || token.starts_with("\"#") || token.starts_with("Err:")) {
    return "; it looks like a spreadsheet's error value, so put a number in its place";
  }
  if (token.find(',') != none) {
    return "; write a point, not a decimal comma, and no comma between fields or thousands";
  }
  if (token.find(';') != none) {
    return "; separate fields with spaces or tabs, not semicolons";
  }
  if (token.starts_with('"')) {
    return "; write it without quotes";
  }
  if (std::ranges::any_of(token, [](char c) { return (c & 0x80) != 0; })) {
    return "; write it with ASCII digits, signs and spaces";
  }
  return "";
}

template <class Choice>
Choice choose(const line_reader& lines, fields& words, std::string_view what,
              std::initializer_list<std::pair<std::string_view, Choice>> choices) {
  const std::string_view word = words.word(what);
  if (word == "complex") {
    lines.reject("complex values are not supported; save the real and imaginary parts apart");
  }
  std::string known;
  for (const auto& [name, choice] : choices) {
    if (word == name) {
      return choice;
    }
    known += concat(known.empty() ? "" : ", ", name);
  }
  lines.reject("the ", what, " ", quote(word), " is not one of ", known);
}

std::size_t read_extent(const line_reader& lines, fields& sizes, std::string_view what) {
  const std::size_t extent = sizes.count(what);
  if (extent > max_sparse_index) {
    fail(error_code::too_large, lines.where(lines.line()), "the ", what, ", ", extent,
         ", is past the limit of ", max_sparse_index);
  }
  return extent;
}

std::size_t array_entries(matrix_shape shape, market_symmetry symmetry) {
  const std::size_t all = shape.rows * shape.cols;
  if (symmetry == market_symmetry::general) {
    return all;
  }
  return (symmetry == market_symmetry::skew ? all - shape.rows : all + shape.rows) / 2;
}

template <sparse_value T>
class entry_parser {
 public:
  entry_parser(const line_reader& lines, const market_header& header)
      : lines_(&lines), header_(header), banner_(header.banner) {}

  triplet<T> parse(fields& line) const {
    if (banner_.format == market_format::array) {
      const T number = value(line);
      line.finish("one real value, as the banner says array");
      return {.row = 0, .col = 0, .value = number};
    }
    const std::int32_t row = index(line, "row index", header_.shape.rows);
    const std::int32_t col = banner_.object == market_object::matrix
                                 ? index(line, "column index", header_.shape.cols)
                                 : 0;
    const bool pattern = banner_.field == market_field::pattern;
    const T number = pattern ? 1 : value(line);
    if (banner_.symmetry == market_symmetry::skew && row == col && number != 0) {
      lines_->reject("a skew-symmetric matrix has only zeros on its diagonal; remove this entry");
    }
    if (pattern) {
      line.finish("indices, as the banner says pattern");
    } else {
      line.finish("indices and one real value");
    }
    return {.row = row, .col = col, .value = number};
  }

 private:
  std::int32_t index(fields& line, std::string_view what, std::size_t extent) const {
    const std::size_t index = line.count(what);
    if (index == 0 || index > extent) {
      reject_index(what, index);
    }
    return static_cast<std::int32_t>(index - 1);
  }

  [[noreturn]] void reject_index(std::string_view what, std::size_t index) const {
    if (index == 0) {
      lines_->reject("the ", what, " is 0: the file looks zero-based, and Matrix Market counts ",
                     "from 1; add 1 to every index");
    }
    lines_->reject("the ", what, " ", index, " is out of range: line ", header_.size_line,
                   " declares a ", header_.shape.rows, " x ", header_.shape.cols, " matrix");
  }

  T value(fields& line) const {
    return banner_.field == market_field::integer ? line.integer<T>() : line.real<T>();
  }

  const line_reader* lines_;
  market_header header_;
  market_banner banner_;
};

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\v\f";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

bool spells_a_number(std::string_view text) {
  double value = 0;
  return parse_whole(in_c_spelling(text), value) != std::errc::invalid_argument;
}

bool is_number_after_mark(std::string_view text) {
  const std::size_t digit = text.find_first_not_of("+-.,", 1);
  return digit <= 3 && is_digit(text[digit]) &&
         text.find_first_not_of("0123456789+-.,;%Ee \t", 1) == none;
}

std::string_view fields::word(std::string_view what) {
  if (empty()) {
    lines_->reject("the ", what, " is missing; the line is incomplete or the file truncated");
  }
  const auto ends_word = [](char c) { return is_blank(c) || c == '%'; };
  const std::string_view token(rest_.begin(), std::ranges::find_if(rest_, ends_word));
  advance(token.size());
  return token;
}

std::size_t fields::unusual_count(std::string_view what) {
  const std::string_view token = word(what);
  const std::string text = in_c_spelling(token);
  double value = 0;
  if (parse_whole(text, value) != std::errc{} || value != std::floor(value)) {
    lines_->reject("the ", what, " ", quote(token), " is not a whole number", advice_for(token));
  }
  if (value < 0) {
    lines_->reject("the ", what, " ", quote(token), " is negative");
  }
  if (value >= 0x1p53) {
    fail(error_code::too_large, lines_->where(lines_->line()), "the ", what, " ", quote(token),
         " is too large");
  }
  // A matrix of triplets saved as floating point is exact only if enough digits were printed.
  const auto count = static_cast<std::size_t>(value);
  if (std::ranges::count_if(mantissa_of(text), is_digit) < std::ssize(std::to_string(count))) {
    lines_->reject("the ", what, " ", quote(token), " may have been rounded; write all its digits");
  }
  return count;
}

template <sparse_value T>
T fields::unusual_real() {
  const std::string_view token = word("value");
  const std::string text = in_c_spelling(token);
  T value = 0;
  const std::errc status = parse_whole(text, value);
  if (status == std::errc::invalid_argument) {
    lines_->reject("the value ", quote(token), " is not a number", advice_for(token));
  }
  if (status == std::errc{}) {
    return value;
  }
  if (!underflows(text)) {
    lines_->reject("the value ", quote(token), " overflows a ", type_name<T>,
                   "; write inf if that is meant");
  }
  return text.starts_with('-') ? -T{0} : T{0};
}

void fields::reject_percent_sign(std::string_view field) const {
  const std::string_view number = field.substr(0, field.size() - rest_.size());
  // Many languages put a space before the sign. Then nothing follows it but more cells.
  const std::string_view after =
      rest_.substr(std::min(rest_.find_first_not_of(' ', 1), rest_.size()));
  const bool more_percentages = after.find('%', 1) != none &&
                                after.find_first_not_of("0123456789+-.,;% \t") == none &&
                                std::ranges::any_of(after, is_digit);
  if (!is_blank(number.back()) || after.empty() || after.find_first_of("\t,;") == 0 ||
      more_percentages || is_number_after_mark(rest_)) {
    lines_->reject("the value ", quote(field.substr(0, number.size() + 1)),
                   " has a percent sign; write it as a plain number, such as 0.125 for 12.5%, ",
                   "or put a space before the % and text after it if it starts a comment");
  }
}

template <sparse_value T>
T fields::unusual_integer() {
  const std::string_view token = fields(*this).word("value");
  const T value = real<T>();
  if (is_exact_integer(in_c_spelling(token), static_cast<double>(value))) {
    return value;
  }
  constexpr auto exact_below = static_cast<T>(std::uint64_t{1} << std::numeric_limits<T>::digits);
  if (std::abs(value) < exact_below || !std::isfinite(value)) {
    lines_->reject("the value ", quote(token), " is not an integer; make the banner say real");
  }
  lines_->reject("the value ", quote(token), " is not an integer that a ", type_name<T>,
                 " holds exactly; make the banner say real to have it rounded");
}

#define SHARDED_FIELD_READER(T, name) template T fields::name();
SHARDED_REAL_TYPES(SHARDED_FIELD_READER, unusual_integer)
SHARDED_REAL_TYPES(SHARDED_FIELD_READER, unusual_real)

void fields::reject_extra(std::string_view form) const {
  lines_->reject("extra text ", quote(rest_), "; this line should hold only ", form);
}

std::string_view first_line(line_reader& lines) {
  while (lines.next()) {
    if (const std::string_view text = fields(lines, lines.text()).rest(); !text.empty()) {
      return text;
    }
  }
  lines.reject("the file is empty");
}

std::optional<market_banner> parse_banner(const line_reader& lines, std::string_view line) {
  const std::string text = lower_case(line.substr(line.starts_with("%%") ? 2 : 1));
  fields words(lines, text);
  if (!line.starts_with('%') || words.empty() || words.word("banner") != "matrixmarket") {
    return std::nullopt;
  }
  const market_banner banner{
      .object = choose<market_object>(
          lines, words, "banner's object",
          {{"matrix", market_object::matrix}, {"vector", market_object::vector}}),
      .format = choose<market_format>(
          lines, words, "banner's format",
          {{"coordinate", market_format::coordinate}, {"array", market_format::array}}),
      .field = choose<market_field>(lines, words, "banner's field",
                                    {{"real", market_field::real},
                                     {"double", market_field::real},
                                     {"float", market_field::real},
                                     {"integer", market_field::integer},
                                     {"unsigned-integer", market_field::integer},
                                     {"pattern", market_field::pattern}}),
      .symmetry = choose<market_symmetry>(lines, words, "banner's symmetry",
                                          {{"general", market_symmetry::general},
                                           {"symmetric", market_symmetry::symmetric},
                                           {"hermitian", market_symmetry::symmetric},
                                           {"skew-symmetric", market_symmetry::skew}})};
  words.finish("the banner: %%MatrixMarket, object, format, field and symmetry");
  if (banner.format == market_format::array && banner.field == market_field::pattern) {
    lines.reject("an array lists values, so its banner cannot say pattern");
  }
  return banner;
}

bool resembles_banner(std::string_view line) {
  constexpr std::string_view word = "matrixmarket";
  const std::size_t marks = std::min(line.find_first_not_of('%'), line.size());
  return marks != 0 && lower_case(line.substr(marks, word.size())) == word;
}

market_header read_size_line(line_reader& lines, const market_banner& banner) {
  fields sizes = next_fields(lines);
  if (sizes.empty()) {
    lines.reject("the file is truncated: it ends before the size line");
  }
  matrix_shape shape{.rows = read_extent(lines, sizes, "size line's row count"), .cols = 1};
  if (banner.object == market_object::matrix) {
    shape.cols = read_extent(lines, sizes, "size line's column count");
  }
  if (banner.symmetry != market_symmetry::general && shape.rows != shape.cols) {
    lines.reject("the matrix is ", shape.rows, " x ", shape.cols,
                 ", not square, so it cannot be symmetric; correct the size or the banner");
  }
  const bool array = banner.format == market_format::array;
  // A vector that gives its length alone lists every element.
  const bool lists_all = array || (banner.object == market_object::vector && sizes.empty());
  const std::size_t entries =
      lists_all ? array_entries(shape, banner.symmetry) : sizes.count("size line's entry count");
  sizes.finish(array ? "the size of an array" : "the size and the entry count");
  return {.banner = banner, .shape = shape, .entries = entries, .size_line = lines.line()};
}

template <sparse_value T>
void parse_entries(line_reader& lines, const market_header& header, std::size_t most,
                   std::vector<triplet<T>>& listed) {
  const entry_parser<T> parser(lines, header);
  while (lines.next()) {
    fields line(lines, lines.text());
    if (line.empty()) {
      continue;
    }
    if (most-- == 0) {
      lines.reject(quote(line.rest()), " follows the ", header.entries, " entries that line ",
                   header.size_line, " declares; correct the size line, or remove the extra");
    }
    const triplet<T> entry = parser.parse(line);
    listed.emplace_back() = entry;
  }
}

SHARDED_INSTANTIATE(REAL, parse_entries);

}  // namespace sharded::detail
