#include <sharded/core/escape.hpp>
#include <sharded/io/fields.hpp>
#include <sharded/io/market_header.hpp>

#include <algorithm>
#include <initializer_list>
#include <string>
#include <utility>

namespace sharded::detail {
namespace {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return lower;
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

}  // namespace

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
  const std::size_t entries =
      array ? array_entries(shape, banner.symmetry) : sizes.count("size line's entry count");
  sizes.finish(array ? "the size of an array" : "the size and the entry count");
  return {.banner = banner, .shape = shape, .entries = entries, .size_line = lines.line()};
}

}  // namespace sharded::detail
