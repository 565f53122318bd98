#include "io/cells.hpp"

#include "core/escape.hpp"
#include "io/parser.hpp"

#include <algorithm>
#include <optional>
#include <string>

namespace sharded::detail {
namespace {

constexpr std::string_view digit_characters = "0123456789";
constexpr std::string_view octave_shorthands =
    "|range|double_range|sparse matrix|sparse bool matrix|diagonal matrix|float diagonal matrix|"
    "permutation matrix|";

/// Whether `list`, which has a `|` around each of its words, has this one in any letter case.
bool is_among(std::string_view word, std::string_view list) {
  return list.find(concat('|', lower_case(word), '|')) != std::string_view::npos;
}

/// Where the cell at the start of `line` ends.
std::size_t end_of_cell(std::string_view line, separator between) {
  bool in_quotes = false;
  for (std::size_t end = 0; end < line.size(); ++end) {
    const char c = line[end];
    in_quotes = in_quotes != (c == '"');
    if (in_quotes) {
      continue;
    }
    if (c == '%' && !is_text(trimmed(line.substr(0, end)))) {
      break;
    }
    if (between != separator::blanks) {
      if (c == static_cast<char>(between)) {
        return end;
      }
    } else if (c == ' ' || c == '\t') {
      return trimmed(line.substr(end)).starts_with('%') ? line.size() : end;
    }
  }
  return line.size();
}

/// Whether the `#` signs that start `line` are set off as no cell's are: `#`, `# a`, `## a`.
bool is_spaced_comment(std::string_view line) {
  const std::size_t marks = std::min(line.find_first_not_of('#'), line.size());
  const std::string_view text = line.substr(marks);
  if (marks == 1) {
    return text.empty() || text[0] == ' ' || text[0] == '\t';
  }
  return text.starts_with(' ') && text.find_first_not_of("# \t") != std::string_view::npos;
}

/// Whether a line that starts with `#` has the form of a cell rather than of a heading. Each
/// language has its own error values, such as #N/A, #NV, #¡VALOR! and #ЗНАЧ!.
bool resembles_cell(std::string_view line) {
  std::string_view cell = line.substr(0, line.find_first_of("\t,;"));
  cell = cell.substr(0, cell.find_last_not_of(' ') + 1);
  if (cell.find_first_not_of("# ") == std::string_view::npos || is_number_after_mark(cell)) {
    return true;
  }
  const std::string_view text = cell.substr(1);
  const std::string_view word = text.substr(0, text.find(' '));
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const bool capital = (text[0] >= 'A' && text[0] <= 'Z') || (text[0] & 0x80) != 0;
  if (is_lower(text[0]) || capital) {
    // Those that have no punctuation to be known by once they are in lower case.
    constexpr std::string_view plain = " na nv nd nb nan null err error div0 yok missing ";
    return word.find('/') == 1 || word.ends_with("/0") || word.ends_with('!') ||
           word.ends_with('?') || plain.find(concat(' ', text, ' ')) != std::string_view::npos ||
           (capital && (word == text || word.find('/') != std::string_view::npos ||
                        std::ranges::none_of(text, is_lower)));
  }
  return false;
}

}  // namespace

bool cell::is_number() const {
  std::string number(trimmed(text.substr(0, text.find('%'))));
  std::ranges::replace(number, ',', '.');
  return spells_a_number(number);
}

bool cell::is_digits() const {
  return !text.empty() &&
         text.find_first_not_of(digit_characters, text[0] == '-' ? 1 : 0) == std::string_view::npos;
}

bool cell::is_count(std::size_t count) const {
  return text == std::to_string(count);
}

void split_cells(std::string_view line, separator between, std::vector<cell>& cells) {
  cells.clear();
  // Python and MATLAB print a row in brackets.
  if (const std::string_view row = trimmed(line); row.starts_with('[') && row.ends_with(']')) {
    line = row.substr(1, row.size() - 2);
  }
  while (!line.empty()) {
    line = between == separator::blanks ? trimmed(line) : line;
    const std::size_t end = end_of_cell(line, between);
    const std::string_view text = trimmed(line.substr(0, end));
    const bool quoted = text.size() >= 2 && text.starts_with('"') && text.ends_with('"');
    cells.push_back({quoted ? trimmed(text.substr(1, text.size() - 2)) : text, quoted});
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  while (!cells.empty() && cells.back().is_empty()) {
    cells.pop_back();
  }
}

bool counts_from(std::size_t next, std::span<const cell> cells) {
  return std::ranges::all_of(cells, [&next](const cell& one) { return one.is_count(next++); });
}

separator separator_of(std::string_view line) {
  std::optional<separator> likeliest;
  std::vector<cell> cells;
  for (const separator between :
       {separator::semicolon, separator::comma, separator::tab, separator::blanks}) {
    if (end_of_cell(line, between) == line.size()) {
      continue;
    }
    split_cells(line, between, cells);
    const auto fits = [](const cell& one) { return one.is_empty() || one.is_number(); };
    if (cells.empty() || ((fits(cells[0]) || is_text(cells[0].text) || cells[0].quoted) &&
                          std::all_of(cells.begin() + 1, cells.end(), fits))) {
      return between;
    }
    likeliest = likeliest.value_or(between);
  }
  return likeliest.value_or(separator::blanks);
}

bool is_text(std::string_view cell) {
  if (cell.empty() || spells_a_number(cell) || cell.starts_with("Err:")) {
    return false;
  }
  if (cell.size() >= 3 && cell.find_first_not_of("-=*_ ") == std::string_view::npos) {
    return true;
  }
  // In UTF-8 these bytes start signs, currencies, spaces and the digits of other scripts.
  if ((cell[0] & 0x80) != 0) {
    return std::string_view("\xC2\xD9\xDB\xE2\xEF").find(cell[0]) == std::string_view::npos;
  }
  return (cell[0] >= 'a' && cell[0] <= 'z') || (cell[0] >= 'A' && cell[0] <= 'Z') || cell[0] == '_';
}

bool stands_for_a_value(std::string_view cell) {
  return cell.starts_with('#') ||
         is_among(cell, "|na|n/a|n.a.|null|nil|none|missing|error|undefined|true|false|---|");
}

bool names_an_index(std::string_view cell) {
  // pandas gives this name to an index that it has read back as a column.
  if (cell.starts_with("Unnamed: 0")) {
    return true;
  }
  constexpr std::string_view gaps = " _.-#";
  bool has_word = false;
  for (std::size_t at = cell.find_first_not_of(gaps); at != std::string_view::npos;
       at = cell.find_first_not_of(gaps, at)) {
    const std::string_view word = cell.substr(at, cell.find_first_of(gaps, at) - at);
    if (!is_among(word, "|index|idx|id|i|row|node|nodeid|dof|no|nr|num|number|")) {
      return false;
    }
    has_word = true;
    at += word.size();
  }
  return has_word;
}

bool is_grouped_number(std::string_view text, char mark) {
  text.remove_prefix(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  const std::size_t lead = text.find_first_not_of(digit_characters);
  if (lead == 0 || lead > 3 || text[0] == '0' || text[lead] != mark) {
    return false;
  }
  for (text.remove_prefix(lead); text.starts_with(mark); text.remove_prefix(4)) {
    if (std::min(text.find_first_not_of(digit_characters, 1), text.size()) != 4) {
      return false;
    }
  }
  return text.empty() || ((text[0] == '.' || text[0] == ',') &&
                          text.find_first_not_of(digit_characters, 1) == std::string_view::npos);
}

void check_comment(const line_reader& lines, std::string_view line, bool after_a_value) {
  // Taking it for a comment would make the size line the first value.
  if (resembles_banner(line)) {
    lines.reject(quote(line), " is a misplaced or damaged banner; make it the first line, with ",
                 "plain spaces between its words");
  }
  if (constexpr std::string_view octave = "# type: ";
      line.starts_with(octave) && is_among(line.substr(octave.size()), octave_shorthands)) {
    lines.reject(quote(line), " is a form in which Octave does not list every value; write ",
                 "the vector with dlmwrite('b.csv', full(b))");
  }
  if (line.starts_with('#') && !is_spaced_comment(line) &&
      (after_a_value || resembles_cell(line))) {
    lines.reject(quote(line), " may be a spreadsheet's cell or error value; put a number in its ",
                 "place, or a space after the first # if it is a comment");
  }
  if (line.starts_with('%') && is_number_after_mark(line)) {
    lines.reject(quote(line), " has a percent sign; write it as a plain number, or put a space ",
                 "after the % if it is a comment");
  }
}

}  // namespace sharded::detail
