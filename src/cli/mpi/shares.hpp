#pragma once

#include <sharded/mpi.hpp>

#include "../terminal.hpp"
#include "process.hpp"

#include <vector>

// A process's share of the operands. Both calls are collective.
namespace sharded::cli {

struct host_share {
  row_block<double> rows;      ///< Tiled, transposed and split as the flags ask.
  std::vector<double> vector;  ///< All of --x or --rhs on rank 0, and empty elsewhere.
};

struct placed_share {
  distributed_csr<double> matrix;
  /// For a product x, with all its columns. For a solve --rhs, or else ones.
  distributed_vector<double> vector;
  bool rebalanced = false;
};

/// Each rank generates its own rows. Files are read by rank 0.
[[nodiscard]] host_share load_share(const process& self, const progress_line& progress);

/// Copies it to the places, frees the host's copy, and does what --rebalance asks.
[[nodiscard]] placed_share place_share(const process& self, host_share host,
                                       const progress_line& progress);

}  // namespace sharded::cli
