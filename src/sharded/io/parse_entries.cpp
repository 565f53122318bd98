#include <sharded/core/escape.hpp>
#include <sharded/io/fields.hpp>
#include <sharded/io/parse_entries.hpp>

namespace sharded::detail {
namespace {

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

template void parse_entries(line_reader&, const market_header&, std::size_t,
                            std::vector<triplet<float>>&);
template void parse_entries(line_reader&, const market_header&, std::size_t,
                            std::vector<triplet<double>>&);

}  // namespace sharded::detail
