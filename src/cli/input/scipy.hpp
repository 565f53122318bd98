#pragma once

// Matrices from NumPy's arrays: a dense one, or those that `scipy.sparse.save_npz` writes.

#include <sharded/core/host_csr.hpp>
#include <sharded/io/matrix_market.hpp>

#include "numpy.hpp"

#include <functional>
#include <map>
#include <string>

namespace sharded::cli {

/// The arrays of an .npz file, by their names.
using npz_arrays = std::map<std::string, npy_array, std::less<>>;

/// An array of one dimension is a column. More than two are refused.
[[nodiscard]] matrix_shape shape_of_dense(const npy_array& array);

/// The elements that are not zero.
[[nodiscard]] host_csr<double> from_dense(const npy_array& array);

/// A CSR, CSC, COO, BSR or DIA matrix, as `read_matrix_market` would give it: columns ascend, and
/// repeats are summed in stored order. Calls `options.on_size` before it takes any memory.
[[nodiscard]] host_csr<double> from_scipy(const npz_arrays& arrays, const std::string& name,
                                          const read_options& options);

}  // namespace sharded::cli
