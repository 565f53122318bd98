#pragma once

#include <sharded/sparse/rebalance.hpp>

#include "operands.hpp"

namespace sharded::cli {

struct placed_operands {
  sharded_csr<double> matrix;
  sharded_array<double> vector;  ///< Contiguous.
};

/// Copies the operands to the places, transposed and split as the flags ask.
[[nodiscard]] placed_operands place_operands(const request& wanted, const place_group& group,
                                             const operands& host, const progress_line& progress);

/// They refer to `progress`.
[[nodiscard]] rebalance_options rebalance_options_of(const request& wanted,
                                                     const progress_line& progress);

/// What --rebalance does.
rebalance_report rebalance_operands(const request& wanted, const place_group& group,
                                    placed_operands& placed, const progress_line& progress);

}  // namespace sharded::cli
