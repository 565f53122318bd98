#pragma once

#include <sharded/mpi/containers.hpp>

#include "sparse/host_rows.hpp"

#include <cstddef>
#include <string_view>

// What turns the processes' `row_block`s into a matrix: their check, and the split of each into
// interior rows and rows that wait for the halo.
namespace sharded::detail {

/// Throws `collective_error`, naming the rank and the position, unless the blocks of all ranks form
/// a matrix. Collective.
template <sparse_value T>
void check_blocks(const process_group& processes, const row_block<T>& rows, std::string_view call);

template <sparse_value T>
struct split_rows {
  /// Every row, over the process's own columns. Those that need a remote entry are left empty.
  host_csr<T> interior{};
  host_rows waiting{};
};

/// `rows` is valid. Refuses more than `max_sparse_index` rows or own columns.
template <sparse_value T>
[[nodiscard]] split_rows<T> split_by_need(const row_block<T>& rows, std::size_t first_row,
                                          index_range own_columns, std::string_view call);

}  // namespace sharded::detail
