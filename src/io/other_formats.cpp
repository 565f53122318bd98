#include "io/other_formats.hpp"

#include "core/escape.hpp"
#include "io/cells.hpp"
#include "io/parser.hpp"

#include <algorithm>
#include <array>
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
    {0, "PK\x03\x04", "a zip archive or a spreadsheet; unzip it, or save it as text"},
    {0, "BZh", "compressed with bzip2; unpack it with bunzip2"},
    {0, "\xFD\x37zXZ", "compressed with xz; unpack it with unxz"},
    {0, "\x28\xB5\x2F\xFD", "compressed with zstd; unpack it with unzstd"},
    {0, "\x1F\x8B", "compressed with gzip twice; unpack it once with gunzip"},
    {0, "\x93NUMPY", "a NumPy .npy file; load it with numpy.load"},
    {0, "\x89HDF", "an HDF5 file; save the array in it as Matrix Market"},
    {0, "\xD0\xCF\x11\xE0", "an Excel workbook; save the sheet as CSV"},
    {0, "\xFF\xFE\0\0"sv, "UTF-32 text; save it as UTF-8"},
}};

/// MATLAB's own files start with one line of text, and then are binary.
std::optional<std::string> matlab_format_of(std::string_view head) {
  if (head.starts_with("MATLAB 7.3 MAT-file")) {
    return "a MATLAB 7.3 .mat file; save it again with save('FILE', 'A', '-v7'), which SciPy can "
           "convert";
  }
  if (head.starts_with("MATLAB 5.0 MAT-file")) {
    return "a MATLAB .mat file; convert its variable A with: python3 -c \"import scipy.io as s; "
           "m = s.loadmat('FILE', simplify_cells=True); "
           "s.mmwrite('A.mtx', m.get('Problem', m)['A'])\"";
  }
  return std::nullopt;
}

bool is_whole_number(const cell& one) {
  return !one.is_empty() && one.text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// The third line of a Harwell-Boeing or Rutherford-Boeing file: a type such as RSA, then sizes.
bool is_harwell_boeing_type(const std::vector<cell>& cells) {
  if (cells.size() < 4 || !std::all_of(cells.begin() + 1, cells.end(), is_whole_number)) {
    return false;
  }
  const std::string type = lower_case(cells[0].text);
  return type.size() == 3 && type.find_first_of("rcpiq") == 0 &&
         type.find_first_of("suhzr", 1) == 1 && type.find_first_of("ae", 2) == 2;
}

bool is_edge(const std::vector<cell>& cells) {
  return (cells.size() == 2 || (cells.size() == 3 && cells[2].is_number())) &&
         is_whole_number(cells[0]) && is_whole_number(cells[1]);
}

std::string edge_list_advice(separator between, std::size_t lines_before) {
  const bool blank = between == separator::blanks || between == separator::tab;
  return concat(
      "It looks like an edge list, or like Matrix Market without its banner. Convert ",
      "an edge list that counts from 0 with: python3 -c \"import numpy as n, ",
      "scipy.io as s, scipy.sparse as p; e = n.loadtxt('FILE', ndmin=2, skiprows=", lines_before,
      blank ? "" : concat(", delimiter='", static_cast<char>(between), "'"),
      ").T; ij = e[:2].astype(int); s.mmwrite('A.mtx', p.coo_matrix((e[2:].prod(0), ij), ",
      "[ij.max() + 1] * 2))\"");
}

/// What the first lines show the file to be, if anything.
std::string advice_for_text(line_reader& lines) {
  constexpr std::size_t most_lines = 100;
  std::vector<cell> cells;
  std::size_t others = 0;
  for (bool more = true; more && others < 3 && lines.line() <= most_lines; more = lines.next()) {
    const std::string_view line = trimmed(lines.text());
    if (line.empty() || line.starts_with('#') || line.starts_with('%')) {
      continue;
    }
    const separator between = separator_of(line);
    split_cells(line, between, cells);
    if (lines.line() == 3 && is_harwell_boeing_type(cells)) {
      return "It looks like a Harwell-Boeing file. Convert it with: Rscript -e "
             "\"Matrix::writeMM(Matrix::readHB('FILE'), 'A.mtx')\"";
    }
    if (others++ < 2 && is_edge(cells)) {
      return edge_list_advice(between, lines.line() - 1);
    }
  }
  return "";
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
