// Finds the numbers of a table among its titles, its header and its index column. Where the text
// can be read in two ways it is refused, unless the expected length tells which is meant.

#include "io/table.hpp"

#include <sharded/core/host_memory.hpp>

#include "core/element_types.hpp"
#include "core/escape.hpp"
#include "io/cells.hpp"
#include "io/empty_cells.hpp"
#include "io/index_columns.hpp"
#include "io/parser.hpp"
#include "io/reader.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace sharded::detail {
namespace {

/// A line or a cell that is kept for later.
struct excerpt {
  std::size_t line = 0;
  std::string text;
};

template <class... Parts>
[[noreturn]] void reject_excerpt(const line_reader& file, const excerpt& at,
                                 const Parts&... cause) {
  fail(error_code::bad_input, file.where(at.line), quote(at.text), cause...);
}

/// Reads cells as numbers. A decimal comma is taken only in a file that has no decimal point, and
/// in which some comma cannot be one between thousands.
class number_reader {
 public:
  template <sparse_value T>
  [[nodiscard]] T read(const line_reader& lines, std::string_view text, bool may_have_comma) {
    std::string with_point;
    has_point_ = has_point_ || text.substr(0, text.find('%')).find('.') != std::string_view::npos;
    if (may_have_comma && text.find(',') < text.find('%') && cell{text}.is_number()) {
      first_comma_ = first_comma_ ? first_comma_ : excerpt{lines.line(), std::string(text)};
      comma_is_decimal_ = comma_is_decimal_ || !is_grouped_number(text, ',');
      with_point = text;
      with_point[text.find(',')] = '.';
      text = with_point;
    }
    fields number(lines, text);
    if (number.empty()) {
      check_comment(lines, text, true);
      lines.reject("a cell is empty; put a number in it");
    }
    const T value = number.real<T>();
    number.finish("numbers, with the same separator between them as on the first row");
    return value;
  }

  void end(const line_reader& file) const {
    if (first_comma_ && (has_point_ || !comma_is_decimal_)) {
      reject_excerpt(file, *first_comma_, " may have a decimal comma, or a comma between ",
                     "thousands; write decimal points, and nothing between thousands");
    }
  }

 private:
  std::optional<excerpt> first_comma_;
  bool comma_is_decimal_ = false;
  bool has_point_ = false;
};

/// A comma with a space after it may be a title's, and no separator.
bool has_comma_of_prose(std::string_view heading) {
  return heading.find(", ") != std::string_view::npos;
}

/// MATLAB displays `1.0e+03 *` above values that it has divided by that.
bool is_scale_factor(std::string_view line) {
  const std::string_view factor = trimmed(line.substr(line.rfind('=') + 1));
  return factor.ends_with('*') && cell{trimmed(factor.substr(0, factor.size() - 1))}.is_number();
}

/// Whether a row could be a single number, cut apart at its decimal comma or between thousands.
bool may_be_one_number(std::string_view row, separator between) {
  if (between == separator::comma && cell{row}.is_number()) {
    return row.find(',') != std::string_view::npos;
  }
  return between == separator::comma ? is_grouped_number(row, ',') || is_grouped_number(row, '.')
                                     : between == separator::blanks && is_grouped_number(row, ' ');
}

template <sparse_value T>
class table_reader {
 public:
  table_reader(line_reader& lines, const read_options& options)
      : lines_(&lines), options_(&options) {}

  [[nodiscard]] std::vector<std::vector<T>> read(vector_count wanted) {
    empty_cell_check blanks(*lines_, options_->expected_length);
    for (bool more = true; more; more = lines_->next()) {
      const std::string_view text = trimmed(lines_->text());
      if (text.find_first_not_of(",; \t") == std::string_view::npos) {
        continue;
      }
      if (text.starts_with('%') || text.starts_with('#')) {
        check_comment(*lines_, text, rows_ != 0);
        last_comment_ = trimmed(text.substr(1));
        blanks.comment();
      } else if (rows_ == 0 && hold_if_heading()) {
        blanks.comment();
      } else {
        blanks.value();
        add_row(*lines_, lines_->text());
      }
    }
    // The precise fault of a first line is worth more than the doubt about it.
    if (doubtful_heading_ && rows_ == 0) {
      const excerpt first = *doubtful_heading_;  // Adding a row may replace it.
      add_row(line_reader(*lines_, "", first.line), first.text);
    }
    if (rows_ == 0 && last_heading_is_numbers_) {
      add_held_rows(headings_.size() - 1);
    } else if (rows_ == 0 && !headings_.empty()) {
      add_labelled_rows();
    }
    numbers_.end(*lines_);
    drop_numbered_header();
    drop_index_columns(wanted);
    const bool by_rows =
        wanted == vector_count::one ? rows_ == 1 : vectors_are_rows({rows_, columns_}, *options_);
    const std::size_t length = by_rows ? columns_ : rows_;
    if (!by_rows) {
      blanks.end(length);
    }
    reject_doubts(length);
    if (wanted == vector_count::one && !by_rows && columns_ != 1) {
      fail(error_code::bad_input, lines_->where(first_row_.line),
           "a vector has one column or one row, and this table is ", rows_, " x ", columns_);
    }
    return vectors(by_rows);
  }

 private:
  /// Keeps the current line, if it starts with text or is a header that pandas numbered. Any other
  /// line that is not all numbers is skipped too, if the expected length can confirm that.
  bool hold_if_heading() {
    constexpr std::size_t most_headings = 32;
    const std::string_view line = lines_->text();
    if (is_scale_factor(line)) {
      lines_->reject(quote(trimmed(line)), " is the scale factor of values that MATLAB rounded ",
                     "for display; save the values themselves, with writematrix");
    }
    const separator between = separator_of(line);
    split_cells(line, between, cells_);
    const auto first = std::ranges::find_if_not(cells_, &cell::is_empty);
    const bool numbered = first == cells_.begin() + 1 && !last_heading_is_numbers_ &&
                          std::all_of(first, cells_.end(), std::mem_fn(&cell::is_digits));
    if (!numbered && (first == cells_.end() || !is_text(first->text))) {
      if (options_->expected_length && !doubtful_heading_ && !may_be_a_row(between)) {
        doubtful_heading_ = {lines_->line(), std::string(line)};
        return true;
      }
      // With no index under it, that was a row after an empty column.
      if (last_heading_is_numbers_ && first != cells_.begin()) {
        add_held_rows(headings_.size() - 1);
      }
      return false;
    }
    if (headings_.size() == most_headings) {
      add_labelled_rows();
      return false;
    }
    last_heading_is_numbers_ = numbered;
    headings_.push_back({lines_->line(), std::string(line)});
    return true;
  }

  /// Whether the current cells are numbers. Under the empty header of an index, the first may be
  /// anything, such as a date.
  [[nodiscard]] bool may_be_a_row(separator between) const {
    std::vector<cell> header;
    if (!headings_.empty()) {
      split_cells(headings_.back().text, between, header);
    }
    const bool has_label =
        header.size() > 1 && header.size() == cells_.size() && header[0].is_empty();
    const auto fits = [](const cell& one) { return one.is_empty() || one.is_number(); };
    return !cells_.empty() &&
           std::ranges::all_of(std::span(cells_).subspan(has_label ? 1 : 0), fits);
  }

  /// No line has started with a number, so the last of those held must be rows that start with a
  /// label. If none is, the first is refused as a row.
  void add_labelled_rows() {
    const separator between = separator_of(headings_.back().text);
    const auto is_row = [&](const excerpt& held) {
      split_cells(held.text, between, cells_);
      if (cells_.size() < 2 || cells_[0].is_empty() || stands_for_a_value(cells_[0].text)) {
        return false;
      }
      const std::span<const cell> rest = std::span(cells_).subspan(1);
      const bool is_index = names_an_index(cells_[0].text) && rest.size() > 1 &&
                            (counts_from(0, rest) || counts_from(1, rest));
      return rest[0].is_number() && !is_index;
    };
    const auto first = std::ranges::find_if(headings_, is_row);
    labelled_ = first != headings_.end();
    add_held_rows(labelled_ ? static_cast<std::size_t>(first - headings_.begin()) : 0);
  }

  void add_held_rows(std::size_t first) {
    const std::vector<excerpt> held(headings_.begin() + static_cast<std::ptrdiff_t>(first),
                                    headings_.end());
    headings_.resize(first);
    last_heading_is_numbers_ = false;
    for (const excerpt& row : held) {
      add_row(line_reader(*lines_, "", row.line), row.text);
    }
  }

  /// Takes the separator and the columns from the first row and the heading above it.
  void lay_out(std::size_t line, std::string_view row) {
    first_row_ = {line, std::string(trimmed(row))};
    between_ = separator_of(row);
    split_cells(row, between_, cells_);
    // NumPy writes its header as a comment.
    const std::string_view heading_above =
        headings_.empty() ? last_comment_ : headings_.back().text;
    std::vector<cell> header;
    split_cells(heading_above, between_, header);
    margin_ = static_cast<std::size_t>(std::ranges::find_if_not(cells_, &cell::is_empty) -
                                       cells_.begin());
    const std::size_t width = cells_.size() - margin_;
    has_header_ = width > 1 && header.size() == cells_.size();
    const bool is_bare_index = width == 1 && between_ != separator::blanks &&
                               header.size() > cells_.size() &&
                               names_an_index(header[margin_].text);
    // pandas leaves the header of its index empty, and R quotes the names of the rows.
    labelled_ =
        labelled_ || is_bare_index ||
        (header.size() >= cells_.size() && margin_ < header.size() && header[margin_].is_empty()) ||
        (width > 1 && cells_[0].quoted && !cells_[1].quoted && !has_header_);
    const std::size_t first = margin_ + (labelled_ ? 1 : 0);
    columns_ = std::max(cells_.size(), first + 1) - first;
    indices_ = find_indices(header, heading_above, first);
    const bool may_be_header =
        !labelled_ || (headings_.empty() && first < cells_.size() && is_text(cells_[margin_].text));
    first_row_counts_ =
        may_be_header && !has_header_ && counts_from(0, std::span(cells_).subspan(first));
    if (last_heading_is_numbers_ && has_header_ && !counts_from(0, std::span(header).subspan(1))) {
      doubtful_heading_ = headings_.back();
    }
    rows_may_be_numbers_ =
        width > 1 && !labelled_ && (!has_header_ || has_comma_of_prose(heading_above));
    for (const excerpt& heading : headings_) {
      split_cells(heading.text, between_, header);
      const auto may_be_data = [&](const cell& one) {
        return stands_for_a_value(one.text) || (width > 1 && one.is_number());
      };
      if (!labelled_ && header.size() == cells_.size() &&
          std::ranges::any_of(header, may_be_data)) {
        doubtful_heading_ = heading;
      }
    }
  }

  /// Lines the names of a header up with the first row.
  [[nodiscard]] index_columns find_indices(std::vector<cell> names, std::string_view heading,
                                           std::size_t first) const {
    const bool is_short = !headings_.empty() && names.size() + 1 == cells_.size();
    if (is_short) {
      // Splitting drops an empty last cell, but its separator is still there.
      const bool ends_empty =
          between_ != separator::blanks &&
          std::cmp_greater_equal(std::ranges::count(heading, static_cast<char>(between_)),
                                 names.size());
      names.insert(ends_empty ? names.end() : names.begin(), cell{});
    } else if (!has_header_) {
      names.clear();
    }
    return {
        {.first = first, .labelled = labelled_, .header_is_short = is_short, .between = between_},
        cells_.size(),
        names};
  }

  void add_row(const line_reader& at, std::string_view row) {
    if (rows_ == 0) {
      lay_out(at.line(), row);
    }
    split_cells(row, between_, cells_);
    const std::size_t skipped = std::min(margin_ + (labelled_ ? 1 : 0), cells_.size());
    const std::span<const cell> numbers = std::span(cells_).subspan(skipped);
    if (values_.size() + numbers.size() > values_.capacity()) {
      require_memory(at.where(at.line()), "a longer table",
                     static_cast<double>(3 * (values_.size() + numbers.size()) * sizeof(T)));
    }
    for (const cell& number : numbers) {
      const bool may_have_comma =
          number.quoted || labelled_ || columns_ > 1 || between_ != separator::blanks;
      values_.push_back(numbers_.read<T>(at, number.text, may_have_comma));
      later_rows_have_points_ = later_rows_have_points_ && (rows_ == 0 || !number.is_digits());
    }
    check_width(at, trimmed(row), numbers.size());
    indices_.add(cells_);
    rows_may_be_numbers_ = rows_may_be_numbers_ && may_be_one_number(trimmed(row), between_);
    if (++rows_ % entries_between_reports == 0 && options_->on_progress) {
      options_->on_progress(rows_ - (first_row_counts_ ? 1 : 0), 0);
    }
  }

  void check_width(const line_reader& at, std::string_view row, std::size_t found) const {
    if (found == 0) {
      at.reject("there is an empty cell; put a number in it");
    }
    const bool fills_margin =
        !std::ranges::all_of(std::span(cells_).first(margin_), &cell::is_empty);
    if (rows_ == 1 && first_row_counts_ && (fills_margin || found > columns_)) {
      reject_excerpt(*lines_, first_row_, " has empty cells, or is the header that pandas writes; ",
                     "fill them, or save with index=False and header=False");
    }
    if (found < columns_ && rows_may_be_numbers_) {
      reject_as_one_number();
    }
    if (found != columns_) {
      const auto count = [](std::size_t n) {
        return n == 1 ? "one number" : concat(n, " numbers");
      };
      at.reject(
          quote(row), " is ", count(found), " and line ", first_row_.line, " has ", count(columns_),
          found < columns_ ? "; fill each empty cell, and do not wrap a vector over several lines"
                           : "; fill each empty cell, and write nothing between thousands");
    }
    if (fills_margin) {
      at.reject("a column is empty on line ", first_row_.line,
                " and not here; fill the empty cell");
    }
  }

  /// Without its index, pandas writes 0,1,2 above the rows. Where the length allows for that line,
  /// it is told from a row by the points in all other numbers.
  void drop_numbered_header() {
    const std::optional<std::size_t> length = options_->expected_length;
    if (!first_row_counts_ || margin_ != 0 || rows_ < 2 ||
        (length != rows_ - 1 && (columns_ < 3 || length != columns_))) {
      return;
    }
    if (!later_rows_have_points_ || length == rows_) {
      reject_excerpt(*lines_, first_row_, " may be a row, or the header that pandas writes; save ",
                     "with header=False, or write 0.0 if it is a row");
    }
    values_.erase(values_.begin(), values_.begin() + static_cast<std::ptrdiff_t>(columns_));
    --rows_;
    has_header_ = true;
  }

  void drop_index_columns(vector_count wanted) {
    if (rows_ == 0 || rows_may_be_numbers_) {
      return;
    }
    const index_columns::verdict found = indices_.classify(wanted);
    if (!found.doubt.empty()) {
      reject_excerpt(*lines_, first_row_, found.doubt);
    }
    for (const std::size_t column : found.skipped) {
      drop_column(column);
    }
  }

  void drop_column(std::size_t column) {
    std::size_t kept = 0;
    for (std::size_t k = 0; k < values_.size(); ++k) {
      if (k % columns_ != column) {
        values_[kept++] = values_[k];
      }
    }
    values_.resize(kept);
    --columns_;
  }

  [[noreturn]] void reject_as_one_number() const {
    reject_excerpt(*lines_, first_row_,
                   " may be several numbers, or one with a decimal comma or a ",
                   "mark between thousands; write one number with a decimal point alone, or put ",
                   "semicolons between several");
  }

  void reject_doubts(std::size_t length) const {
    const bool as_expected = options_->expected_length == length;
    if (rows_may_be_numbers_ && (rows_ != 1 || length == 1 || !as_expected)) {
      reject_as_one_number();
    }
    if (doubtful_heading_ && (rows_ != length || !as_expected)) {
      reject_excerpt(*lines_, *doubtful_heading_, " may be a header, or a row with a cell that is ",
                     "not a number; put a number in that cell, or start the line with '# '");
    }
    if (options_->expected_length != length + 1) {
      return;
    }
    if (rows_ == 1 && (labelled_ || margin_ != 0)) {
      reject_excerpt(*lines_, first_row_, " starts with a cell that is not a number, and has only ",
                     length, " of ", length + 1, " values without it");
    }
    if (rows_ == length && !headings_.empty()) {
      reject_excerpt(*lines_, headings_.back(), " is taken for a header, and only ", length, " of ",
                     length + 1, " values follow it");
    }
  }

  [[nodiscard]] std::vector<std::vector<T>> vectors(bool by_rows) {
    const std::size_t count = by_rows ? rows_ : columns_;
    require_memory(
        lines_->where(first_row_.line), "the table",
        static_cast<double>((count * sizeof(std::vector<T>)) + (2 * values_.size() * sizeof(T))));
    std::vector<std::vector<T>> result(count);
    if (count == 1) {
      result[0] = std::move(values_);
      return result;
    }
    for (std::vector<T>& vector : result) {
      vector.reserve(by_rows ? columns_ : rows_);
    }
    for (std::size_t k = 0; k < values_.size(); ++k) {
      result[by_rows ? k / columns_ : k % columns_].push_back(values_[k]);
    }
    return result;
  }

  line_reader* lines_;
  const read_options* options_;
  std::vector<excerpt> headings_;         ///< The lines of text above the first row.
  bool last_heading_is_numbers_ = false;  ///< Whether the last of them is like ",0,1".
  std::string last_comment_;
  std::vector<cell> cells_;
  number_reader numbers_;
  std::vector<T> values_;  ///< Row by row.
  std::size_t rows_ = 0;

  excerpt first_row_;
  separator between_ = separator::blanks;
  std::size_t margin_ = 0;  ///< Empty columns on the left.
  bool labelled_ = false;   ///< Whether the next column holds the rows' names.
  std::size_t columns_ = 1;
  bool has_header_ = false;  ///< One that names each of several columns.
  bool first_row_counts_ = false;
  std::optional<excerpt> doubtful_heading_;

  // What has held for every row so far.
  index_columns indices_;
  bool later_rows_have_points_ = true;
  bool rows_may_be_numbers_ = false;
};

}  // namespace

template <sparse_value T>
std::vector<std::vector<T>> read_table(line_reader& lines, const read_options& options,
                                       vector_count wanted) {
  return table_reader<T>(lines, options).read(wanted);
}

SHARDED_INSTANTIATE(REAL, read_table);

}  // namespace sharded::detail
