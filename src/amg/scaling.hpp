#pragma once

#include "amg/index_split.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>

// Every level is scaled on both sides, so that the magnitudes in each row add up to about 1. Its
// eigenvalues are then at most 1, which makes the smoother safe, and its entries fit in a float.
// All calls but `scale_matrix` are collective.
namespace sharded::detail::multigrid {

/// A scaled matrix of doubles, and what coarsening it needs.
struct level {
  csr_state matrix;
  index_map rows;     ///< And columns. The arrays are up to date for the ghosts.
  bool is_symmetric;  ///< Whether the finest level is.
  std::size_t block_size;
  std::size_t mode_count;
  sharded_array<double> modes;  ///< Row-major, for the scaled unknowns.
  /// For each row, by how much the rounding errors of the finest matrix have grown beside its
  /// entries. That is about the reciprocal of the least eigenvalue which the row stands for.
  sharded_array<double> noise;

  [[nodiscard]] local_matrix local() const { return {matrix.share(), rows, rows}; }
};

/// The finest level is `diag(left) * A * diag(right)`. They are spread over the processes.
struct fine_scales {
  sharded_array<double> left;
  sharded_array<double> right;
  bool are_one_array;
};

struct fine_level {
  level scaled;
  fine_scales scales;
  bool has_zero_diagonal;
  bool has_wide_scales;  ///< So wide that a float could not hold all of a scaled residual.
};

/// The caller's modes, row-major. With no values they are a constant for each unknown of a node.
struct given_modes {
  std::size_t block_size;
  std::size_t count;
  std::optional<sharded_array<double>> values;
};

/// The greatest of an array with an element for each of those rows, of which there is one at least.
[[nodiscard]] double greatest_of(const setup_call& call, const index_map& rows,
                                 const sharded_array<double>& array);

/// The greatest of 6, 4, 3 and 2 for which the rows of each node have the same columns, or else 1.
/// Blocks.
[[nodiscard]] std::size_t apparent_block_size(const setup_call& call, const local_matrix& matrix);

/// Refuses a matrix that does not have that pattern, or has an entry that is not finite. Blocks.
[[nodiscard]] fine_level scale_fine_level(const setup_call& call, local_matrix given,
                                          const local_pattern& pattern, const given_modes& modes);

/// Scales a Galerkin product in place, with its modes and its noise, and returns the scales. A
/// diagonal entry under `rounding` times its noise is taken for zero, and gets a scale of zero.
/// Returns nothing if one is negative. Blocks.
[[nodiscard]] std::optional<sharded_array<double>> scale_coarse_level(const setup_call& call,
                                                                      level& coarse,
                                                                      double rounding);

enum class scaled_side : std::uint8_t { rows, columns, both };

void scale_matrix(const setup_call& call, const csr_state& matrix, scaled_side side,
                  const sharded_array<double>& scales);

/// Zeroes the modes in the rows that their diagonal dominates, such as penalty rows. The smoother
/// alone solves those, so they stay out of the aggregates.
void isolate_dominant_rows(const setup_call& call, level& fine);

}  // namespace sharded::detail::multigrid
