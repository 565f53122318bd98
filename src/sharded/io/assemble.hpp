#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/io/matrix_shape.hpp>
#include <sharded/io/thread_team.hpp>
#include <sharded/io/triplets.hpp>

namespace sharded::detail {

/// Rows with ascending columns. Entries of one position are summed in the order given.
template <sparse_value T>
[[nodiscard]] host_csr<T> assemble(matrix_shape shape, const triplets<T>& entries,
                                   thread_team& team);

}  // namespace sharded::detail
