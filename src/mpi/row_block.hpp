#pragma once

#include <sharded/mpi/containers.hpp>

#include "comm/process_group.hpp"

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

// What turns the processes' `row_block`s into a matrix: their check, and the split of each into
// interior rows and rows that wait for the halo.
namespace sharded::detail {

/// Throws `collective_error`, naming the rank and the position, unless the blocks of all ranks form
/// a matrix. Collective.
template <sparse_value T>
void check_blocks(const process_group& processes, const row_block<T>& rows, std::string_view call);

/// One process's rows, as two matrices with 32-bit columns. Each row is whole in one of them, with
/// its entries in their order, so it has the sum that it has in the whole matrix.
template <sparse_value T>
struct split_rows {
  /// Every row, over the process's own columns. Those that need a remote entry are left empty.
  host_csr<T> interior{};
  /// Those rows, over `own_columns` and then `remote_columns`.
  host_csr<T> waiting{};
  std::vector<std::int32_t> waiting_rows{};    ///< Ascending, from the process's first row.
  std::vector<std::int32_t> own_columns{};     ///< From the process's first column.
  std::vector<std::int64_t> remote_columns{};  ///< Ascending, in the whole matrix.
};

/// The columns that a process owns.
struct column_range {
  std::size_t first;
  std::size_t size;
  /// Whether they have the numbers of its rows. `own_columns` then begins with `waiting_rows`, so
  /// that both matrices have the whole one's diagonal.
  bool matches_rows;
};

/// `rows` is valid. Refuses more than `max_sparse_index` rows or columns for either matrix.
template <sparse_value T>
[[nodiscard]] split_rows<T> split_by_need(const row_block<T>& rows, const column_range& owned,
                                          std::string_view call);

}  // namespace sharded::detail
