#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/places/place_group.hpp>
#include <sharded/solve/options.hpp>

#include "arguments.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

// What `sharded info MATRIX` finds out. An entry is one that is stored, even if its value is zero.
namespace sharded::cli {

/// All zero for a matrix with no rows.
struct row_length_facts {
  std::size_t least = 0;
  std::size_t median = 0;  ///< The lower one, for an even number of rows.
  double mean = 0;
  std::size_t most = 0;
  std::size_t empty = 0;
};

struct value_facts {
  std::size_t zeros = 0;
  std::size_t non_finite = 0;
  std::string first_non_finite{};  ///< In words.
  /// Of the values that are finite and not zero. Both are zero if there are none.
  double least_magnitude = 0;
  double greatest_magnitude = 0;
};

struct symmetry_facts {
  std::size_t unmirrored = 0;              ///< The entries (i, j) with no entry (j, i).
  std::optional<std::string> asymmetry{};  ///< The first among the values, in words.
};

struct diagonal_facts {
  std::size_t positive = 0;
  std::size_t negative = 0;
  std::size_t zero = 0;
  std::size_t missing = 0;
  std::size_t nan = 0;
  /// The rows whose diagonal entry is not zero, and in magnitude at least the sum of the others'.
  std::size_t dominant = 0;
  std::size_t strictly_dominant = 0;  ///< Those of them in which it is greater, beyond rounding.

  [[nodiscard]] bool has_both_signs() const noexcept { return positive != 0 && negative != 0; }
};

/// The number of entries in each cell of a grid. The cells at the far edges may be cut short.
struct pattern_grid {
  matrix_shape cell{.rows = 1, .cols = 1};
  std::vector<std::vector<std::size_t>> counts{};  ///< Empty if there are no rows or no columns.
};

/// A cell is drawn this many characters wide, which makes it about square.
inline constexpr std::size_t pattern_cell_width = 2;

struct matrix_info {
  matrix_shape shape{};
  std::size_t nnz = 0;
  row_length_facts row_lengths{};
  std::size_t empty_columns = 0;
  value_facts values{};
  bool rows_sum_to_zero = false;
  diagonal_facts diagonal{};
  pattern_grid pattern{};
  // Only a square matrix has these two.
  std::optional<symmetry_facts> symmetry{};
  std::optional<solve_result> preview{};  ///< Of `preview_solve`.
};

/// Loads the whole matrix in this process alone. Its pattern will fit a screen of that width.
[[nodiscard]] matrix_info inspect_matrix(const request& wanted, const place_group& group,
                                         std::size_t screen_width);

}  // namespace sharded::cli
