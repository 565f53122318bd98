#pragma once

#include "world.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

// What a solve learns of its matrix while the rows are on the hosts. The rows are a `host_csr` or a
// `row_block`. An entry that is not stored is zero, and each row's columns ascend.
namespace sharded::cli {

struct matrix_analysis {
  std::optional<std::string> asymmetry{};  ///< The first one, in words.
  bool rows_sum_to_zero = false;
  std::optional<std::size_t> zero_diagonal{};  ///< The first row that has one and is not all zeros.
};

/// The relative error of entries that were summed in another order, or printed with 15 digits.
inline constexpr double assembly_rounding = 1e-13;

struct index_range {
  std::size_t first;
  std::size_t last;

  [[nodiscard]] bool holds(std::size_t index) const { return index >= first && index < last; }
};

template <class Rows>
concept compressed_rows = requires(const Rows& rows) {
  { rows.offsets.back() } -> std::convertible_to<std::int64_t>;
  { rows.colinds.back() } -> std::convertible_to<std::int64_t>;
  { rows.values.back() } -> std::convertible_to<double>;
};

template <compressed_rows Rows>
[[nodiscard]] double entry_at(const Rows& rows, std::size_t row, std::size_t column) {
  const auto columns = rows.colinds.begin();
  const auto last = columns + rows.offsets[row + 1];
  const auto wanted = static_cast<std::int64_t>(column);
  const auto found = std::lower_bound(columns + rows.offsets[row], last, wanted);
  return found != last && *found == wanted ? rows.values.begin()[found - columns] : 0;
}

/// The first entry (i, j) with i among `checked` that differs from `mirror_of(i, j)` by more than
/// the rounding of an assembly, in words, if there is one. The rows are those of a square matrix
/// from `first_row` on.
template <compressed_rows Rows, std::invocable<std::size_t, std::size_t> Mirror>
[[nodiscard]] std::optional<std::string> find_asymmetry(const Rows& rows, std::size_t first_row,
                                                        index_range checked,
                                                        const Mirror& mirror_of) {
  for (std::size_t row = checked.first - first_row; row < checked.last - first_row; ++row) {
    const auto last = static_cast<std::size_t>(rows.offsets[row + 1]);
    // An entry that cancelled to almost nothing still has the errors of terms like the diagonal's.
    const double diagonal = std::abs(entry_at(rows, row, first_row + row));
    for (auto k = static_cast<std::size_t>(rows.offsets[row]); k < last; ++k) {
      const auto j = static_cast<std::size_t>(rows.colinds[k]);
      const double value = rows.values[k];
      const double mirror = mirror_of(first_row + row, j);
      const bool is_rounding =
          std::abs(value - mirror) <=
          assembly_rounding * std::max(diagonal, std::min(std::abs(value), std::abs(mirror)));
      if (value != mirror && !is_rounding && !(std::isnan(value) && std::isnan(mirror))) {
        return fmt::format("entry ({0}, {1}) is {2} and entry ({1}, {0}) is {3}",
                           first_row + row + 1, j + 1, value, mirror);
      }
    }
  }
  return std::nullopt;
}

/// Whether A times ones is zero, but for rounding.
template <compressed_rows Rows>
[[nodiscard]] bool rows_sum_to_zero(const Rows& rows) {
  for (std::size_t row = 0; row + 1 < rows.offsets.size(); ++row) {
    double sum = 0;
    double largest = 0;
    for (auto k = rows.offsets[row]; k < rows.offsets[row + 1]; ++k) {
      sum += rows.values.begin()[k];
      largest = std::max(largest, std::abs(rows.values.begin()[k]));
    }
    if (!std::isfinite(sum) || std::abs(sum) > assembly_rounding * largest) {
      return false;
    }
  }
  return true;
}

/// The first of these rows that is not all zeros and has a zero on the diagonal.
template <compressed_rows Rows>
[[nodiscard]] std::optional<std::size_t> find_zero_diagonal(const Rows& rows,
                                                            std::size_t first_row) {
  const auto values = rows.values.begin();
  for (std::size_t row = 0; row + 1 < rows.offsets.size(); ++row) {
    if (entry_at(rows, row, first_row + row) == 0 &&
        std::any_of(values + rows.offsets[row], values + rows.offsets[row + 1],
                    [](double value) { return value != 0; })) {
      return first_row + row;
    }
  }
  return std::nullopt;
}

/// Transposing takes 64 bytes per entry, so the mirror images that other ranks hold are fetched for
/// a part of each rank's rows at a time. All at once, they would be the run's peak of memory.
inline constexpr std::size_t symmetry_parts = 8;

/// `starts` has the first row of each rank, and then the number of rows.
[[nodiscard]] inline index_range part_of_rank(std::span<const std::size_t> starts, std::size_t rank,
                                              std::size_t part) {
  const std::size_t count = starts[rank + 1] - starts[rank];
  return {.first = starts[rank] + (count * part / symmetry_parts),
          .last = starts[rank] + (count * (part + 1) / symmetry_parts)};
}

/// The analysis of the square matrix of which each process holds consecutive `rows`, the same on
/// all of them. `fetch_mirrors(starts, part)` gives this process's rows of the transpose, with at
/// least the entries that other processes hold in that part. Collective.
template <compressed_rows Rows, std::invocable<std::span<const std::size_t>, std::size_t> Fetch>
[[nodiscard]] matrix_analysis analyze(const Rows& rows, const Fetch& fetch_mirrors) {
  const std::vector<std::size_t> starts = world::offsets(rows.offsets.size() - 1);
  const index_range own{.first = starts[world::rank()], .last = starts[world::rank() + 1]};
  std::optional<std::string> found;
  for (std::size_t part = 0; part < symmetry_parts; ++part) {
    const Rows remote = fetch_mirrors(starts, part);
    const auto mirror_of = [&](std::size_t i, std::size_t j) {
      return own.holds(j) ? entry_at(rows, j - own.first, i) : entry_at(remote, i - own.first, j);
    };
    if (!found) {
      found = find_asymmetry(rows, own.first, part_of_rank(starts, world::rank(), part), mirror_of);
    }
  }
  const std::size_t finder = world::min(found ? world::rank() : world::size());
  const std::size_t zero = world::min(find_zero_diagonal(rows, own.first).value_or(rows.cols));
  return {.asymmetry = finder < world::size()
                           ? std::optional(world::broadcast(finder, found.value_or("")))
                           : std::nullopt,
          .rows_sum_to_zero = world::all_of(rows_sum_to_zero(rows)),
          .zero_diagonal = zero != rows.cols ? std::optional(zero) : std::nullopt};
}

}  // namespace sharded::cli
