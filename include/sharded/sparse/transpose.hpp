#pragma once

#include <sharded/places/call.hpp>
#include <sharded/sparse/sharded_csr.hpp>

namespace sharded {

/// The transpose, stored as a matrix of its own with its own split. Each of its rows lists entries
/// by ascending original row, and repeated ones in their stored order. Blocks.
///
/// It is built on the places, by a sort. It keeps 8 more bytes per nonzero, for
/// `refresh_transpose`.
///
/// If the matrix is spread over processes, the transpose's rows are split as its columns are. Both
/// calls are then collective, and a refresh blocks and takes as long as the first call.
template <sparse_value T>
[[nodiscard]] sharded_csr<T> transpose(located<place_group> group, const sharded_csr<T>& matrix,
                                       const csr_options& options = {});

/// Copies the present values of `matrix` into `transposed`, which `transpose` made from it. Either
/// may have been repartitioned since, and plans stay valid. It allocates nothing. It is refused
/// once `drop_plans` has been called on either, as the indices may have changed.
template <sparse_value T>
void refresh_transpose(located<place_group> group, const sharded_csr<T>& matrix,
                       sharded_csr<T>& transposed, blocking mode = blocking::yes);

}  // namespace sharded
