#include "io/other_formats.hpp"

#include "core/escape.hpp"
#include "io/cells.hpp"
#include "io/parser.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <memory>
#include <span>
#include <vector>

namespace sharded::detail {
namespace {

using namespace std::string_view_literals;

struct binary_format {
  std::size_t offset;
  std::string_view magic;
  std::string_view advice;
};

constexpr std::array<binary_format, 11> binary_formats{{
    {257, "ustar\0"sv, "a tar archive; unpack it with tar -xf and name the .mtx file inside"},
    {257, "ustar  \0"sv, "a tar archive; unpack it with tar -xf and name the .mtx file inside"},
    {0, "PK\x03\x04",
     "a zip archive; unzip it, or load an .npz with scipy.sparse.load_npz, or save a spreadsheet "
     "as CSV"},
    {0, "BZh", "compressed with bzip2; unpack it with bunzip2"},
    {0, "\xFD\x37zXZ", "compressed with xz; unpack it with unxz"},
    {0, "\x28\xB5\x2F\xFD", "compressed with zstd; unpack it with unzstd"},
    {0, "\x1F\x8B", "compressed with gzip twice; unpack it once with gunzip"},
    {0, "\x93NUMPY", "a NumPy .npy file; load it with numpy.load"},
    {0, "\x89HDF", "an HDF5 file; save the array in it as Matrix Market"},
    {0, "\xD0\xCF\x11\xE0", "an Excel workbook; save the sheet as CSV"},
    {0, "\xFF\xFE\0\0"sv, "UTF-32 text; save it as UTF-8"},
}};

/// Version 4 starts with five small 32-bit integers: a type, two sizes, whether the values are
/// complex, and the length of the name that follows.
bool is_matlab_4(std::string_view head) {
  constexpr std::size_t name_offset = 20;
  return head.size() > name_offset && head.substr(1, 3) == "\0\0\0"sv &&
         head.substr(13, 3) == "\0\0\0"sv && head.substr(17, 3) == "\0\0\0"sv &&
         (head[12] & ~1) == 0 && head[16] > 1 && is_text(head.substr(name_offset));
}

/// Later versions start with one line of text, and then are binary.
std::optional<std::string> matlab_format_of(std::string_view head) {
  if (head.starts_with("MATLAB 7.3 MAT-file")) {
    return "a MATLAB 7.3 .mat file; save it again with save('FILE', 'A', '-v7'), which SciPy can "
           "convert";
  }
  if (head.starts_with("MATLAB 5.0 MAT-file") || is_matlab_4(head)) {
    return "a MATLAB .mat file; put its variable's name for A, and convert the unpacked file with: "
           "python3 -c "
           "\"import scipy.io as s; "
           "m = s.loadmat('FILE'); "
           "s.mmwrite('A.mtx', m['Problem']['A'].item() if 'Problem' in m else m['A'])\"";
  }
  return std::nullopt;
}

/// The third line of a Harwell-Boeing or Rutherford-Boeing file: a type such as RSA, then sizes.
bool is_harwell_boeing_type(std::span<const cell> cells) {
  if (cells.size() < 4 || !std::ranges::all_of(cells.subspan(1), &cell::is_digits)) {
    return false;
  }
  const std::string type = lower_case(cells[0].text);
  return type.size() == 3 && type.find_first_of("rcpiq") == 0 &&
         type.find_first_of("suhzr", 1) == 1 && type.find_first_of("ae", 2) == 2;
}

/// SciPy reads one type alone, with no right-hand side. R misreads the files that SciPy writes, and
/// only warns of it.
std::string harwell_boeing_advice(std::string_view type, bool has_right_hand_side) {
  return concat(
      "It looks like a Harwell-Boeing file. Convert the unpacked file with: ",
      lower_case(type) == "rua" && !has_right_hand_side
          ? R"sh(python3 -c "import scipy.io as s; s.mmwrite('A.mtx', s.hb_read('FILE'))")sh"
          : R"sh(Rscript -e "options(warn = 2); Matrix::writeMM(Matrix::readHB()sh"
            R"sh(textConnection(toupper(readLines('FILE')))), 'A.mtx')")sh");
}

bool is_vertex(const cell& one) {
  double value = -1;
  std::from_chars(std::to_address(one.text.begin()), std::to_address(one.text.end()), value);
  return one.is_number() && value >= 0 && value == std::floor(value);
}

constexpr std::size_t most_edge_columns = 4;

/// `row` is the first row of a table, after `skipped` columns of labels.
std::string table_advice(bool is_edge, std::span<const cell> row, std::size_t skipped,
                         separator between, std::size_t lines_before) {
  const std::size_t edge_columns = row.size() > 2 && row[2].is_number() ? 3 : 2;
  const bool blank = between == separator::blanks || between == separator::tab;
  const bool has_comma = std::ranges::any_of(
      row, [](const cell& one) { return one.text.find(',') != std::string_view::npos; });
  const std::string load = concat(
      "python3 -c \"import numpy as n, scipy.io as s, scipy.sparse as p; e = n.loadtxt('FILE', ",
      "ndmin=2, encoding='utf-8-sig', quotechar=chr(34), skiprows=", lines_before,
      blank ? "" : concat(", delimiter='", static_cast<char>(between), "'"),
      has_comma || between == separator::semicolon ? ", converters=lambda t: t.replace(',', '.')"
                                                   : "",
      ", usecols=range(", skipped, ", ", skipped + (is_edge ? edge_columns : row.size()), ")); ");
  if (!is_edge) {
    return concat("It looks like a dense table. Convert the unpacked file with: ", load,
                  "s.mmwrite('A.mtx', p.coo_matrix(e))\"");
  }
  return concat(
      "If it is Matrix Market, with a line of sizes first, add that banner. It looks like ",
      "an edge list. Convert the unpacked list, which counts from 1 if it has no vertex ",
      "0, with: ", load, "ij = e.T[:2].astype(int); ij -= ij.min() > 0; ",
      "s.mmwrite('A.mtx', p.coo_matrix((e.T[2:].prod(0), ij), [ij.max() + 1] * 2))\"");
}

/// Whether these are the names that pandas, R or MATLAB give to the columns of a matrix.
bool are_automatic_names(std::span<const cell> names) {
  return !names.empty() && (counts_from(0, names) || names[0].text == "V1" ||
                            names[0].text == "X1" || names[0].text == "Var1");
}

/// The first rows of a table of numbers, which may be a dense matrix or an edge list.
class table_sample {
 public:
  /// The arguments are those of table_advice().
  void add(std::span<const cell> row, std::size_t skipped, separator between,
           std::size_t lines_before) {
    if (rows_++ != 0) {
      return;
    }
    columns_ = row.size();
    as_dense_ = table_advice(false, row, skipped, between, lines_before);
    if (columns_ <= most_edge_columns && is_vertex(row[0]) && is_vertex(row[1])) {
      as_edges_ = table_advice(true, row, skipped, between, lines_before);
    }
  }

  void add_header(std::span<const cell> names) { has_heading_ = !are_automatic_names(names); }

  /// Whether another row could change the advice.
  [[nodiscard]] bool wants_more() const { return rows_ != 0 && rows_ <= most_edge_columns; }

  [[nodiscard]] std::string advice() const {
    if (as_edges_.empty()) {
      return as_dense_;
    }
    // A header such as "from,to" settles the matter.
    return rows_ != columns_ || has_heading_
               ? as_edges_
               : concat(as_edges_, " But it is square, so there is another reading. ", as_dense_);
  }

 private:
  std::string as_dense_;
  std::string as_edges_;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
  bool has_heading_ = false;
};

/// What the first lines show the file to be, if anything.
std::string advice_for_text(line_reader& lines) {
  constexpr std::size_t most_lines = 100;
  std::vector<cell> cells;
  table_sample table;
  std::size_t seen = 0;
  std::size_t labels = 0;
  bool has_fifth_count = false;
  for (bool more = true; more && (seen < 3 || table.wants_more()) && lines.line() <= most_lines;
       more = lines.next()) {
    const std::string_view line = trimmed(lines.text());
    if (line.empty() || line.starts_with('#') || line.starts_with('%')) {
      continue;
    }
    const separator between = separator_of(line);
    split_cells(line, between, cells);
    if (lines.line() == 3 && is_harwell_boeing_type(cells)) {
      return harwell_boeing_advice(cells[0].text, has_fifth_count);
    }
    has_fifth_count = cells.size() == 5 && !cells[4].is_count(0);
    const bool is_first = seen++ == 0;
    if (cells.size() < 2) {
      continue;
    }
    // pandas leaves the header of its index empty, and R quotes the names of the rows.
    const bool heads_index = is_first && cells[0].is_empty();
    labels = heads_index || (cells[0].quoted && !cells[1].quoted) ? 1 : labels;
    const std::span<const cell> row = std::span(cells).subspan(labels);
    // An edge list may start with 0,1,2.
    const bool is_numbered = is_first && row.size() > most_edge_columns && counts_from(0, row);
    if (!heads_index && !is_numbered && row.size() >= 2 && row[0].is_number() &&
        row[1].is_number()) {
      table.add(row, labels, between, lines.line() - 1);
    } else {
      table.add_header(row);
    }
  }
  return table.advice();
}

}  // namespace

std::optional<std::string> binary_format_of(std::string_view head) {
  for (const auto& [offset, magic, advice] : binary_formats) {
    if (head.size() > offset && head.substr(offset).starts_with(magic)) {
      return std::string(advice);
    }
  }
  return matlab_format_of(head);
}

void reject_other_format(line_reader& lines, std::string_view first) {
  const std::string where = lines.where(lines.line());
  const std::string found = quote(first);
  const std::string advice = resembles_banner(first) ? "" : advice_for_text(lines);
  fail(error_code::bad_input, where,
       "expected a banner such as '%%MatrixMarket matrix coordinate real general', found ", found,
       advice.empty() ? "" : ". ", advice);
}

}  // namespace sharded::detail
