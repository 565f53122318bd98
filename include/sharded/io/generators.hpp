#pragma once

#include <sharded/core/host_csr.hpp>

#include <cstddef>
#include <string_view>

namespace sharded {

/// The square test matrix `gen:NAME:SIZE`, bitwise the same on every platform. Each row's columns
/// ascend and none repeats.
///
///   poisson5:N    5-point Laplacian on an N x N grid
///   poisson7:N    7-point Laplacian on an N x N x N grid
///   poisson27:N   27-point Laplacian on an N x N x N grid
///   fem3:N        poisson27:N with a dense 3 x 3 block for each entry
///   random:N      N rows of 16 random columns
///   two-region:N  N/16 rows of 60 adjacent columns, then rows of 4 random ones up to N
///   rmat:N        R-MAT graph of 2^N vertices and 16 edges per vertex, duplicates merged
///
/// The first four are symmetric positive definite; the rest hold random values in [-1, 1].
/// Throws `bad_input` for any other name, and `too_large` at once for a size that cannot fit.
template <sparse_value T>
[[nodiscard]] host_csr<T> generate_matrix(std::string_view name);

/// Rows `[first_row, last_row)` of that matrix, with all its columns, in time and memory
/// proportional to those rows alone.
template <sparse_value T>
[[nodiscard]] host_csr<T> generate_matrix(std::string_view name, std::size_t first_row,
                                          std::size_t last_row);

/// The shape of `generate_matrix(name)`, which is not generated.
[[nodiscard]] matrix_shape generated_shape(std::string_view name);

/// A close upper bound on its nonzeros, for planning memory.
[[nodiscard]] std::size_t generated_nnz_bound(std::string_view name);

/// `matrix` repeated `copies` times down the diagonal. Throws `too_large` if that cannot fit.
template <sparse_value T>
[[nodiscard]] host_csr<T> tile_diagonal(const host_csr<T>& matrix, std::size_t copies);

}  // namespace sharded
