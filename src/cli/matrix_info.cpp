// `sharded info MATRIX`: counts what a matrix holds, and asks the solver what it would do with it.

#include "matrix_info.hpp"

#include "analysis.hpp"
#include "console.hpp"
#include "operands.hpp"
#include "results.hpp"
#include "text_fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

namespace sharded::cli {
namespace {

struct row_entries {
  std::span<const std::int32_t> columns;
  std::span<const double> values;

  [[nodiscard]] bool holds(std::size_t column) const {
    return std::ranges::binary_search(columns, static_cast<std::int32_t>(column));
  }
  [[nodiscard]] std::size_t column(std::size_t k) const {
    return static_cast<std::size_t>(columns[k]);
  }
};

row_entries entries_of(const host_csr<double>& matrix, std::size_t row) {
  const auto first = static_cast<std::size_t>(matrix.offsets[row]);
  const auto length = static_cast<std::size_t>(matrix.offsets[row + 1]) - first;
  return {.columns = std::span(matrix.colinds).subspan(first, length),
          .values = std::span(matrix.values).subspan(first, length)};
}

row_length_facts measure_rows(const host_csr<double>& matrix) {
  if (matrix.rows == 0) {
    return {};
  }
  std::vector<std::size_t> lengths(matrix.rows);
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    lengths[row] = entries_of(matrix, row).values.size();
  }
  const auto middle = lengths.begin() + static_cast<std::ptrdiff_t>((matrix.rows - 1) / 2);
  std::ranges::nth_element(lengths, middle);
  const auto [least, most] = std::ranges::minmax(lengths);
  return {.least = least,
          .median = *middle,
          .mean = static_cast<double>(matrix.nnz()) / static_cast<double>(matrix.rows),
          .most = most,
          .empty = static_cast<std::size_t>(std::ranges::count(lengths, 0U))};
}

std::size_t count_empty_columns(const host_csr<double>& matrix) {
  std::vector<bool> is_used(matrix.cols);
  for (const std::int32_t column : matrix.colinds) {
    is_used[static_cast<std::size_t>(column)] = true;
  }
  return static_cast<std::size_t>(std::ranges::count(is_used, false));
}

value_facts examine_values(const host_csr<double>& matrix) {
  value_facts facts;
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    const row_entries entries = entries_of(matrix, row);
    for (std::size_t k = 0; k < entries.values.size(); ++k) {
      const double magnitude = std::abs(entries.values[k]);
      if (magnitude == 0) {
        ++facts.zeros;
      } else if (std::isfinite(magnitude)) {
        facts.least_magnitude =
            facts.least_magnitude == 0 ? magnitude : std::min(facts.least_magnitude, magnitude);
        facts.greatest_magnitude = std::max(facts.greatest_magnitude, magnitude);
      } else if (facts.non_finite++ == 0) {
        facts.first_non_finite =
            fmt::format("entry ({}, {}) is {}", row + 1, entries.column(k) + 1, entries.values[k]);
      }
    }
  }
  return facts;
}

symmetry_facts examine_symmetry(const host_csr<double>& matrix) {
  const auto mirror_of = [&](std::size_t i, std::size_t j) { return entry_at(matrix, j, i); };
  symmetry_facts facts{.asymmetry = find_asymmetry(matrix, 0, {0, matrix.rows}, mirror_of)};
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    for (const std::int32_t column : entries_of(matrix, row).columns) {
      facts.unmirrored += entries_of(matrix, static_cast<std::size_t>(column)).holds(row) ? 0U : 1U;
    }
  }
  return facts;
}

diagonal_facts examine_diagonal(const host_csr<double>& matrix) {
  diagonal_facts facts;
  for (std::size_t row = 0; row < std::min(matrix.rows, matrix.cols); ++row) {
    const row_entries entries = entries_of(matrix, row);
    const double diagonal = entry_at(matrix, row, row);
    if (diagonal == 0) {
      ++(entries.holds(row) ? facts.zero : facts.missing);
    } else if (std::isnan(diagonal)) {
      ++facts.nan;
    } else {
      ++(diagonal > 0 ? facts.positive : facts.negative);
      double others = 0;
      for (std::size_t k = 0; k < entries.values.size(); ++k) {
        others += entries.column(k) == row ? 0 : std::abs(entries.values[k]);
      }
      const double share = others / std::abs(diagonal);
      facts.dominant += share <= 1 + assembly_rounding ? 1U : 0U;
      facts.strictly_dominant += share < 1 - assembly_rounding ? 1U : 0U;
    }
  }
  return facts;
}

/// The cells are square, unless that would leave a thin matrix with almost none across.
pattern_grid count_pattern(const host_csr<double>& matrix, std::size_t screen_width) {
  if (matrix.rows == 0 || matrix.cols == 0) {
    return {};
  }
  constexpr std::size_t fewest_cells = 4;
  constexpr std::size_t most_cells = 20;
  constexpr std::size_t margins = field_indent + 2;
  const std::size_t cells =
      std::clamp((screen_width - std::min(screen_width, margins)) / pattern_cell_width,
                 fewest_cells, most_cells);
  const auto parts = [](std::size_t whole, std::size_t part) { return (whole + part - 1) / part; };
  const std::size_t side = parts(std::max(matrix.rows, matrix.cols), cells);
  const matrix_shape cell{.rows = std::min(side, parts(matrix.rows, fewest_cells)),
                          .cols = std::min(side, parts(matrix.cols, fewest_cells))};
  pattern_grid grid{.cell = cell};
  grid.counts.assign(parts(matrix.rows, cell.rows),
                     std::vector<std::size_t>(parts(matrix.cols, cell.cols)));
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    std::vector<std::size_t>& line = grid.counts[row / cell.rows];
    for (const std::int32_t column : entries_of(matrix, row).columns) {
      ++line[static_cast<std::size_t>(column) / cell.cols];
    }
  }
  return grid;
}

}  // namespace

matrix_info inspect_matrix(const request& wanted, const place_group& group,
                           std::size_t screen_width) {
  const progress_line progress;
  const host_csr<double> matrix = load_operands(wanted, group.backend(), progress).matrix;
  progress.show("Examining the matrix");
  matrix_info info{.shape = {.rows = matrix.rows, .cols = matrix.cols},
                   .nnz = matrix.nnz(),
                   .row_lengths = measure_rows(matrix),
                   .empty_columns = count_empty_columns(matrix),
                   .values = examine_values(matrix),
                   .rows_sum_to_zero = matrix.rows != 0 && rows_sum_to_zero(matrix),
                   .diagonal = examine_diagonal(matrix),
                   .pattern = count_pattern(matrix, screen_width)};
  if (matrix.rows == matrix.cols) {
    info.symmetry = examine_symmetry(matrix);
    progress.show("Setting up the solver");
    info.preview = preview_solve(wanted, group, matrix, progress);
  }
  return info;
}

}  // namespace sharded::cli
