#pragma once

#include <sharded/core/host_csr.hpp>

#include "request.hpp"
#include "sizes.hpp"
#include "terminal.hpp"

#include <cstddef>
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

/// The same, but the vector is the file's as it stands, or empty if there is no file.
[[nodiscard]] operands load_given(const request& wanted, const memory_holder& holder,
                                  const progress_line& progress);

/// --x or --rhs, which must hold `cols` values.
[[nodiscard]] std::vector<double> read_given_vector(const request& wanted, std::size_t cols,
                                                    const progress_line& progress);

/// `count` elements, from `first` on, of what stands in for --x or --rhs.
[[nodiscard]] std::vector<double> default_x(command action, std::size_t first, std::size_t count);

/// Row-major. Column c is x times c + 1.
[[nodiscard]] std::vector<double> widened(std::vector<double> x, std::size_t columns);

}  // namespace sharded::cli
