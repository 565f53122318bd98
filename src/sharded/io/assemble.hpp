#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/io/matrix_shape.hpp>
#include <sharded/io/triplets.hpp>

#include <cstddef>
#include <string_view>

namespace sharded::detail {

/// The scratch memory that sorting a row takes for each of its entries.
template <sparse_value T>
inline constexpr std::size_t sort_bytes = (2 * sizeof(T)) + sizeof(std::size_t);

/// Rows with ascending columns. Entries of one position are summed in the order given.
/// With several `threads`, it makes OpenMP tasks for the team that it is called in. Messages start
/// with `where`.
template <sparse_value T>
[[nodiscard]] host_csr<T> assemble(matrix_shape shape, const triplets<T>& entries,
                                   std::size_t threads, std::string_view where);

}  // namespace sharded::detail
