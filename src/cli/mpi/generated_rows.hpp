#pragma once

#include <sharded/mpi.hpp>

#include "../request.hpp"

#include <cstddef>
#include <vector>

// The matrix is a generator's, repeated as --tile asks. No rank ever holds more than a share of it.
namespace sharded::cli {

/// The first row of each rank but the first, for equal nonzeros. Collective.
[[nodiscard]] std::vector<std::size_t> balanced_cuts(const request& wanted);

/// Rows `[first, last)`.
[[nodiscard]] row_block<double> generate_rows(const request& wanted, std::size_t first,
                                              std::size_t last);

}  // namespace sharded::cli
