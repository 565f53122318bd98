#pragma once

#include "sparse/local_matrix.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace sharded::detail {

/// The columns of the rows that wait for the halo: some own ones, and then the remote ones.
struct waiting_columns {
  std::vector<std::int32_t> own{};       ///< Counted from the process's first.
  std::vector<std::int64_t> remote{};    ///< Ascending.
  std::vector<std::int32_t> of_entry{};  ///< The number of each of the used ones.
};

/// `leading` are own columns that come first, and ascend.
[[nodiscard]] waiting_columns number_waiting_columns(index_range owned,
                                                     std::span<const std::int64_t> used,
                                                     std::span<const std::int32_t> leading,
                                                     std::string_view call);

/// One process's rows, as two ordinary matrices. Each row is whole in one of them, with its entries
/// in their order, so it has the sum that it has in the whole matrix. Its calls block, and none is
/// collective.
template <sparse_value T>
class matrix_halves {
 public:
  distribution rows;
  distribution columns;
  sharded_csr<T> interior;  ///< Has every row, and leaves empty those that need a remote entry.
  sharded_csr<T> waiting;   ///< Those rows, over `own_columns` and then `remote_columns`.
  row_list waiting_rows;
  /// If the columns are split as the rows are, these begin with the waiting rows, so that both
  /// matrices have the whole one's diagonal.
  row_list own_columns;
  std::vector<std::int64_t> remote_columns;

  [[nodiscard]] static matrix_halves from_parts(const setup_call& call, const distribution& rows,
                                                const distribution& columns,
                                                sharded_csr<T> interior, host_rows waiting);
  /// From the matrix's own rows, rounded to `T`. If there are no boundaries they keep their places.
  [[nodiscard]] static matrix_halves from_local(const setup_call& call, const local_matrix& matrix,
                                                std::vector<std::size_t> boundaries = {});
  /// The converse, with no ghosts among the rows.
  [[nodiscard]] local_matrix to_local(const setup_call& call) const;

  /// From a matrix with the same pattern.
  void take_values(const setup_call& call, const local_matrix& matrix);
  /// From one for each entry, by rows.
  void set_values(std::span<const T> values, const origin& from);
};

}  // namespace sharded::detail
