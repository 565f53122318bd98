// The text of `sharded info MATRIX`: the facts as sentences, and a picture of the pattern.

#include "report.hpp"
#include "text_fields.hpp"
#include "verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

namespace sharded::cli {
namespace {

/// A field whose value is broken between words to fit the screen. An item of a list hangs.
std::string wrapped_field(std::string_view name, std::string_view value, const display& screen) {
  const std::size_t hanging = value.starts_with("- ") ? 2 : 0;
  const std::size_t room = std::clamp<std::size_t>(screen.width, 30, 100) - field_indent - hanging;
  std::string indent;
  std::string text;
  while (value.size() > room && value.rfind(' ', room) != std::string_view::npos) {
    const std::size_t end = value.rfind(' ', room);
    text += field(std::exchange(name, ""), indent + std::string(value.substr(0, end)));
    indent.assign(hanging, ' ');
    value.remove_prefix(end + 1);
  }
  return text + field(name, indent + std::string(value));
}

/// Such as "3 positive, 1 missing", without the counts that are zero.
std::string list_of_counts(std::initializer_list<std::pair<std::size_t, std::string_view>> counts) {
  std::vector<std::string> parts;
  for (const auto& [count, kind] : counts) {
    if (count != 0) {
      parts.push_back(fmt::format("{} {}", with_commas(count), kind));
    }
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string row_length_words(const row_length_facts& lengths) {
  if (lengths.least == lengths.most) {
    return counted(lengths.most, "nonzero") + " in every row";
  }
  return fmt::format("{} to {} nonzeros per row, median {}, mean {:.1f}",
                     with_commas(lengths.least), with_commas(lengths.most),
                     with_commas(lengths.median), lengths.mean);
}

std::string value_words(const value_facts& values) {
  std::vector<std::string> parts;
  if (values.least_magnitude != values.greatest_magnitude) {
    parts.push_back(fmt::format("magnitudes from {:.3g} to {:.3g}", values.least_magnitude,
                                values.greatest_magnitude));
  } else if (values.greatest_magnitude != 0) {
    parts.push_back(fmt::format("magnitude {:.3g}", values.greatest_magnitude));
  }
  if (values.zeros != 0) {
    parts.push_back(counted(values.zeros, "stored zero"));
  }
  parts.push_back(values.non_finite == 0
                      ? "all finite"
                      : fmt::format("{} not finite: {}", with_commas(values.non_finite),
                                    values.first_non_finite));
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string symmetry_words(const symmetry_facts& symmetry) {
  const std::string unmirrored = counted(symmetry.unmirrored, "nonzero") + " with no mirror image";
  if (!symmetry.asymmetry) {
    return symmetry.unmirrored == 0
               ? "symmetric in pattern and in values"
               : fmt::format("symmetric in values, but not in the stored pattern ({})", unmirrored);
  }
  return symmetry.unmirrored == 0
             ? "symmetric in pattern, but not in values: " + *symmetry.asymmetry
             : fmt::format("not symmetric in pattern ({}) or in values: {}", unmirrored,
                           *symmetry.asymmetry);
}

std::string diagonal_words(const matrix_info& info) {
  const diagonal_facts& diagonal = info.diagonal;
  const std::string signs = list_of_counts({{diagonal.positive, "positive"},
                                            {diagonal.negative, "negative"},
                                            {diagonal.zero, "zero"},
                                            {diagonal.missing, "missing"},
                                            {diagonal.nan, "NaN"}});
  const auto rows = [&](std::size_t count) {
    return count == info.shape.rows ? "every row" : counted(count, "row");
  };
  if (diagonal.dominant == 0) {
    return signs + "; dominant in no row";
  }
  return diagonal.dominant == diagonal.strictly_dominant
             ? fmt::format("{}; strictly dominant in {}", signs, rows(diagonal.dominant))
             : fmt::format("{}; dominant in {}, strictly in {}", signs, rows(diagonal.dominant),
                           with_commas(diagonal.strictly_dominant));
}

/// The shades follow the root of a cell's count, so that sparse regions differ from each other.
std::string pattern_picture(const pattern_grid& grid, const display& screen) {
  using shades = std::array<std::string_view, 5>;
  const shades marks =
      screen.unicode ? shades{" ", "░", "▒", "▓", "█"} : shades{" ", ".", ":", "*", "#"};
  const std::string_view side = screen.unicode ? "│" : "|";
  const auto repeated = [](std::string_view mark, std::size_t cells) {
    return fmt::format("{}", fmt::join(std::vector(cells * pattern_cell_width, mark), ""));
  };
  std::size_t fullest = 1;
  for (const std::vector<std::size_t>& line : grid.counts) {
    fullest = std::max(fullest, std::ranges::max(line));
  }
  const std::string edge = repeated(screen.unicode ? "─" : "-", grid.counts.front().size());
  std::string text = field("pattern", screen.unicode ? "┌" + edge + "┐" : "+" + edge + "+");
  for (const std::vector<std::size_t>& line : grid.counts) {
    std::string cells;
    for (const std::size_t count : line) {
      const double share = std::sqrt(static_cast<double>(count) / static_cast<double>(fullest));
      cells +=
          repeated(marks.at(static_cast<std::size_t>(std::ceil(share * (marks.size() - 1)))), 1);
    }
    text += field("", fmt::format("{0}{1}{0}", side, cells));
  }
  text += field("", screen.unicode ? "└" + edge + "┘" : "+" + edge + "+");
  if (grid.cell == matrix_shape{.rows = 1, .cols = 1}) {
    return text;
  }
  return text + wrapped_field("",
                              fmt::format("each cell is a {} x {} block; the fullest has {}",
                                          with_commas(grid.cell.rows), with_commas(grid.cell.cols),
                                          counted(fullest, "nonzero")),
                              screen);
}

std::string choice_fields(const matrix_info& info, const display& screen) {
  if (!info.preview) {
    return wrapped_field("solve", "would refuse the matrix, because it is not square", screen);
  }
  const solve_result& preview = *info.preview;
  if (preview.reason == stop_reason::non_finite) {
    return wrapped_field("solve", "would stop at once, because " + explain_method(preview, info),
                         screen);
  }
  const std::string_view method = title_of(preview.method);
  const std::string_view preconditioner = preview.used_multigrid ? "multigrid" : "Jacobi";
  std::string text;
  const auto add = [&](const std::string& line) {
    text += wrapped_field(text.empty() ? "solve" : "", line, screen);
  };
  add(fmt::format("would start with {} and the {} preconditioner", method, preconditioner));
  add(fmt::format("- {}, because {}", method, explain_method(preview, info)));
  add(fmt::format("- {}, because {}", preconditioner, explain_preconditioner(preview, info)));
  if (info.rows_sum_to_zero) {
    add("- the matrix is singular, because every row sums to zero; give a right-hand side with "
        "--rhs");
  } else if (info.row_lengths.empty != 0 || info.empty_columns != 0) {
    add("- the matrix is singular, because it has an empty row or column");
  }
  return text;
}

}  // namespace

std::string matrix_text(const request& wanted, const matrix_info& info, const display& screen) {
  std::string text = field("matrix", fmt::format("{:?}", wanted.matrix));
  const auto add = [&](std::string_view name, const std::string& value) {
    text += wrapped_field(name, value, screen);
  };
  add("size", fmt::format("{} x {}, {}", with_commas(info.shape.rows), with_commas(info.shape.cols),
                          counted(info.nnz, "nonzero")));
  if (info.pattern.counts.empty()) {
    return text;
  }
  add("rows", row_length_words(info.row_lengths));
  if (info.row_lengths.empty != 0 || info.empty_columns != 0) {
    add("empty", fmt::format("{} and {}", counted(info.row_lengths.empty, "row"),
                             counted(info.empty_columns, "column")));
  }
  if (info.nnz != 0) {
    add("values", value_words(info.values));
  }
  add("symmetry",
      info.symmetry ? symmetry_words(*info.symmetry) : "none: the matrix is not square");
  add("diagonal", diagonal_words(info));
  return text + '\n' + pattern_picture(info.pattern, screen) + '\n' + choice_fields(info, screen);
}

}  // namespace sharded::cli
