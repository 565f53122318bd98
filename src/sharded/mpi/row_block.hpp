#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/mpi/mpi_communicator.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

// A matrix in the host memory of several processes. The calls that take a communicator are
// collective, and what they refuse is a `collective_error`.
namespace sharded {

/// One process's rows. The blocks of all ranks, in rank order, are the whole matrix.
template <sparse_value T>
struct row_block {
  std::size_t cols = 0;                  ///< Of the whole matrix.
  std::vector<std::int64_t> offsets{0};  ///< One more than its rows, from zero, never decreasing.
  std::vector<std::int64_t> colinds{};   ///< In the whole matrix, in any order within a row.
  std::vector<T> values{};

  [[nodiscard]] std::size_t rows() const noexcept {
    return offsets.empty() ? 0 : offsets.size() - 1;
  }
  [[nodiscard]] std::size_t nnz() const noexcept { return values.size(); }

  friend bool operator==(const row_block&, const row_block&) = default;
};

/// The same rows, with wider column indices.
template <sparse_value T>
[[nodiscard]] row_block<T> to_row_block(host_csr<T> rows);

/// Deals out the rows of the root's matrix. `boundaries` has the first row of each rank but the
/// first; empty balances the nonzeros. Both arguments are ignored on the other ranks.
template <sparse_value T>
[[nodiscard]] row_block<T> scatter_rows(const mpi_communicator& comm, const host_csr<T>& matrix,
                                        const std::vector<std::size_t>& boundaries = {},
                                        int root = 0);

/// This rank's rows of the transpose, whose entries are listed by ascending original row. Every
/// rank gives the same `boundaries`, in the transpose's rows. Empty shares them out evenly.
template <sparse_value T>
[[nodiscard]] row_block<T> transpose(const mpi_communicator& comm, const row_block<T>& rows,
                                     const std::vector<std::size_t>& boundaries = {});

}  // namespace sharded
