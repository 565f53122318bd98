#pragma once

#include <sharded/core/host_csr.hpp>

#include "request.hpp"
#include "terminal.hpp"

#include <vector>

namespace sharded::cli {

struct operands {
  host_csr<double> matrix;  ///< Not yet transposed.
  /// For a product x, row-major and with all its columns. For a solve --rhs, or else ones.
  std::vector<double> vector;
};

/// Reads or generates the matrix and the vector. Whatever the matrix's size alone rules out is
/// refused before its entries are read.
[[nodiscard]] operands load_operands(const request& wanted, backend_kind backend,
                                     const progress_line& progress);

}  // namespace sharded::cli
