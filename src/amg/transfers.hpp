#pragma once

#include "amg/aggregation.hpp"

// The restrictor R carries a residual to the next level, and the prolongator P a correction back.
namespace sharded::detail::multigrid {

/// Each row has all the columns of some aggregates: its own, and those of its neighbors. With one
/// mode, an aggregate must give it `kept_part` of what the largest does. Blocks.
[[nodiscard]] csr_pattern prolongator_pattern(const setup_call& call, const level& fine,
                                              const aggregates& groups, double kept_part);

/// Blocks.
[[nodiscard]] csr_pattern transposed_pattern(const setup_call& call, const csr_pattern& pattern,
                                             std::vector<std::size_t> boundaries);

/// The entries of the matrix's transpose that lie on a pattern, with zeros where it has none.
[[nodiscard]] csr_state transpose_on(const setup_call& call, const csr_pattern& pattern,
                                     const csr_state& matrix);

struct transfer_patterns {
  csr_pattern prolongator;
  csr_pattern restrictor;  ///< Its transpose.
};

struct transfer_operators {
  csr_state prolongator;
  csr_state restrictor;
  /// Of the next level, before it is scaled.
  sharded_array<double> modes;
  sharded_array<double> noise;
};

/// Orthonormalizes the modes in each aggregate, and smooths that tentative prolongator by one step.
/// R is the transpose of P, or for an unsymmetric matrix of the P that its transpose would get.
[[nodiscard]] transfer_operators make_transfers(const setup_call& call, const level& fine,
                                                const aggregates& groups,
                                                const transfer_patterns& patterns);

}  // namespace sharded::detail::multigrid
