#pragma once

#include <sharded/sparse/rebalance.hpp>

#include "operands.hpp"

#include <cstddef>
#include <optional>
#include <string>

namespace sharded::cli {

/// What the rows show of a system, while they are on the host.
struct matrix_findings {
  std::optional<std::string> asymmetry{};
  bool rows_sum_to_zero = false;
  std::optional<std::size_t> zero_diagonal{};  ///< The first row that has one and is not all zeros.
};

struct placed_operands {
  sharded_csr<double> matrix;
  /// For a product x, with all its columns. For a solve --rhs, or else ones.
  sharded_array<double> vector;
  matrix_findings findings{};  ///< For a solve.
  bool rebalanced = false;     ///< Whether --rebalance moved a cut between this process's places.
  std::optional<rebalance_report> trials{};  ///< Those of --rebalance, in a single process.
};

/// Reads or generates the operands and copies them to the places, transposed, split and rebalanced
/// as the flags ask. The host's copies are gone on return. Collective.
[[nodiscard]] placed_operands place_operands(const request& wanted, const place_group& group,
                                             const progress_line& progress);

/// That for one of several processes, in a build with MPI. Each generates its own rows, and rank 0
/// reads files.
[[nodiscard]] placed_operands place_share(const request& wanted, const place_group& group,
                                          const progress_line& progress);

/// They refer to `progress`.
[[nodiscard]] rebalance_options rebalance_options_of(const request& wanted,
                                                     const progress_line& progress);

}  // namespace sharded::cli
