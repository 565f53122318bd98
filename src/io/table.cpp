// Finds the numbers of a table among its titles, its header and its index column. Where the text
// can be read in two ways it is refused, unless the expected length tells which is meant.

#include "io/table.hpp"

#include <sharded/core/host_memory.hpp>

#include "core/element_types.hpp"
#include "core/escape.hpp"
#include "io/cells.hpp"
#include "io/empty_cells.hpp"
#include "io/parser.hpp"
#include "io/reader.hpp"

#include <algorithm>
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

/// Whether the cells are 0, 1, 2 and so on, which is how pandas names columns that have no names.
bool counts_from_zero(std::span<const cell> cells) {
  std::size_t next = 0;
  return std::ranges::all_of(cells, [&next](const cell& one) { return one.is_count(next++); });
}

/// A column after the first whose header is empty or names an index, and which has held only whole
/// numbers.
struct later_index {
  std::size_t column;
  std::size_t first_count;
  bool counts_rows = true;
};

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
    if (rows_ == 0 && !headings_.empty()) {
      add_labelled_rows();
    }
    numbers_.end(*lines_);
    drop_numbered_header();
    settle_later_indices(wanted);
    settle_first_column(wanted);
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
    split_cells(line, separator_of(line), cells_);
    const auto first = std::ranges::find_if_not(cells_, &cell::is_empty);
    const bool numbered = first == cells_.begin() + 1 && !last_heading_counts_ &&
                          counts_from_zero(std::span(first, cells_.end()));
    if (!numbered && (first == cells_.end() || !is_text(first->text))) {
      const auto fits = [](const cell& one) { return one.is_empty() || one.is_number(); };
      if (options_->expected_length && !doubtful_heading_ &&
          (cells_.empty() || !std::ranges::all_of(cells_, fits))) {
        doubtful_heading_ = {lines_->line(), std::string(line)};
        return true;
      }
      // With no index under it, that was a row after an empty column.
      if (last_heading_counts_ && first != cells_.begin()) {
        add_held_rows(headings_.size() - 1);
      }
      return false;
    }
    if (headings_.size() == most_headings) {
      add_labelled_rows();
      return false;
    }
    last_heading_counts_ = numbered;
    headings_.push_back({lines_->line(), std::string(line)});
    return true;
  }

  /// No line has started with a number, so the last of those held must be rows that start with a
  /// label. If none is, the first is refused as a row.
  void add_labelled_rows() {
    const separator between = separator_of(headings_.back().text);
    const auto is_row = [&](const excerpt& held) {
      split_cells(held.text, between, cells_);
      return cells_.size() > 1 && !cells_[0].is_empty() && !stands_for_a_value(cells_[0].text) &&
             cells_[1].is_number();
    };
    const auto first = std::ranges::find_if(headings_, is_row);
    labelled_ = first != headings_.end();
    add_held_rows(labelled_ ? static_cast<std::size_t>(first - headings_.begin()) : 0);
  }

  void add_held_rows(std::size_t first) {
    const std::vector<excerpt> held(headings_.begin() + static_cast<std::ptrdiff_t>(first),
                                    headings_.end());
    headings_.resize(first);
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
    // pandas leaves the header of its index empty, and R quotes the names of the rows.
    labelled_ =
        labelled_ ||
        (header.size() >= cells_.size() && margin_ < header.size() && header[margin_].is_empty()) ||
        (width > 1 && cells_[0].quoted && !cells_[1].quoted && !has_header_);
    const std::size_t first = margin_ + (labelled_ ? 1 : 0);
    columns_ = std::max(cells_.size(), first + 1) - first;
    index_is_named_ = columns_ > 1 && has_header_ && names_an_index(header[first].text);
    header_skips_first_ = !headings_.empty() && header.size() + 1 == cells_.size();
    // Splitting drops a header's empty last cell, but its separator is still there.
    const bool ends_empty =
        header_skips_first_ && between_ != separator::blanks &&
        std::cmp_greater_equal(std::ranges::count(heading_above, static_cast<char>(between_)),
                               header.size());
    if (has_header_ || ends_empty) {
      header.resize(cells_.size());
      find_later_indices(header, first);
    }
    first_row_counts_ = !labelled_ && !has_header_ && counts_from_zero(cells_);
    first_index_ = columns_ > 1 && cells_[first].is_count(1) ? 1 : 0;
    first_column_counts_ = columns_ > 1 && !labelled_;
    // A comma with a space after it is a title's, and no separator.
    rows_may_be_numbers_ = width > 1 && !labelled_ &&
                           (!has_header_ || heading_above.find(", ") != std::string_view::npos);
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

  void find_later_indices(std::span<const cell> header, std::size_t first) {
    for (std::size_t k = first + 1; k < header.size(); ++k) {
      if (header[k].is_empty() || names_an_index(header[k].text)) {
        later_indices_.push_back({k - first, cells_[k].is_count(1) ? 1U : 0U});
      }
    }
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
    index_is_named_ = index_is_named_ && numbers[0].is_digits();
    std::erase_if(later_indices_,
                  [&](const later_index& one) { return !numbers[one.column].is_digits(); });
    for (later_index& one : later_indices_) {
      one.counts_rows = one.counts_rows && numbers[one.column].is_count(one.first_count + rows_);
    }
    first_column_counts_ = first_column_counts_ && numbers[0].is_count(first_index_ + rows_);
    rows_may_be_numbers_ = rows_may_be_numbers_ && may_be_one_number(trimmed(row), between_);
    if (++rows_ % entries_between_reports == 0 && options_->on_progress) {
      options_->on_progress(rows_ - (first_row_counts_ ? 1 : 0), 0);
    }
  }

  void check_width(const line_reader& at, std::string_view row, std::size_t found) const {
    if (found == 0) {
      at.reject("there is an empty cell; put a number in it");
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
    if (!std::ranges::all_of(std::span(cells_).first(margin_), &cell::is_empty)) {
      at.reject("a column is empty on line ", first_row_.line,
                " and not here; fill the empty cell");
    }
  }

  /// Without its index, pandas writes 0,1,2 above the rows. Where the length allows for that line,
  /// it is told from a row by the points in all other numbers.
  void drop_numbered_header() {
    const std::optional<std::size_t> length = options_->expected_length;
    if (!first_row_counts_ || rows_ < 2 ||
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

  /// One such column is dropped if it counts the rows. Anything else may as well be a vector.
  void settle_later_indices(vector_count wanted) {
    if (later_indices_.empty() || rows_may_be_numbers_) {
      return;
    }
    const later_index& last = later_indices_.back();
    // A spreadsheet writes a title over two vectors just as it does one name and an empty header.
    const bool may_be_titled = header_skips_first_ && columns_ == 2 && wanted != vector_count::one;
    if (may_be_titled || later_indices_.size() > 1 || !last.counts_rows || rows_ < 3 ||
        (index_is_named_ && columns_ == 2)) {
      reject_excerpt(*lines_, first_row_, " has a whole number in column ",
                     margin_ + (labelled_ ? 2 : 1) + last.column,
                     ", whose header suggests an index; delete that column, or give it another ",
                     "name if it is a vector");
    }
    drop_column(last.column);
    first_column_counts_ = false;
  }

  /// Drops a first column of whole numbers that is named as an index. So it does with one that
  /// counts the rows, if the header leaves it out or it cannot be a vector.
  void settle_first_column(vector_count wanted) {
    const bool counts = first_column_counts_ && rows_ > 2 && !rows_may_be_numbers_;
    if (index_is_named_ ||
        (counts && (header_skips_first_ || (wanted == vector_count::one && columns_ == 2)))) {
      drop_column(0);
    } else if (counts && !has_header_) {
      reject_excerpt(*lines_, first_row_, " starts a column that counts the rows, which may be an ",
                     "index or a vector; add a header line that calls it 'index', or that gives ",
                     "it another name if it is a vector");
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
  std::vector<excerpt> headings_;     ///< The lines of text above the first row.
  bool last_heading_counts_ = false;  ///< Whether the last of them is like ",0,1".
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
  bool header_skips_first_ = false;
  bool first_row_counts_ = false;
  std::optional<excerpt> doubtful_heading_;

  // What has held for every row so far.
  bool index_is_named_ = false;
  std::vector<later_index> later_indices_;
  bool later_rows_have_points_ = true;
  std::size_t first_index_ = 0;
  bool first_column_counts_ = false;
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
