#pragma once

#include "amg/aggregation.hpp"

// The restrictor R carries a residual to the next level, and the prolongator P a correction back.
namespace sharded::detail::multigrid {

/// Each row has all the columns of some aggregates: its own, and those of its neighbors. With one
/// mode, an aggregate must give it `kept_part` of what the largest does. Collective.
[[nodiscard]] local_pattern prolongator_pattern(const setup_call& call, const level& fine,
                                                const aggregates& groups, double kept_part);

struct transfer_patterns {
  local_pattern prolongator;
  csr_pattern transposed;    ///< Of this process's rows of P.
  local_pattern restrictor;  ///< Its rows of the whole transpose.
};

/// `boundaries` split the columns of P among the places. Collective.
[[nodiscard]] transfer_patterns add_restrictor(const setup_call& call, const level& fine,
                                               local_pattern prolongator,
                                               std::vector<std::size_t> boundaries);

struct transfer_operators {
  local_matrix prolongator;
  local_matrix restrictor;
  /// For the rows of R, before the next level is scaled.
  sharded_array<double> modes;
  sharded_array<double> noise;
};

/// Orthonormalizes the modes in each aggregate, and smooths that tentative prolongator by one step.
/// R is the transpose of P, or for an unsymmetric matrix of the P that its transpose would get.
/// Collective.
[[nodiscard]] transfer_operators make_transfers(const setup_call& call, const level& fine,
                                                const aggregates& groups,
                                                const transfer_patterns& patterns);

}  // namespace sharded::detail::multigrid
