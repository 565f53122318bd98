#pragma once

#include <sharded/mpi/distributed_vector.hpp>
#include <sharded/mpi/row_block.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <source_location>
#include <vector>

namespace sharded {

namespace detail {
template <sparse_value T>
class distributed_state;
struct distributed_access;
}  // namespace detail

struct distributed_csr_options {
  /// How many elements of x this rank owns; give it on every rank or on none. By default a square
  /// matrix has its columns split as its rows are, and any other has them shared out evenly.
  std::optional<std::size_t> local_cols{};
  /// How this process shards its rows over its places.
  csr_options local{};
};

/// What one process's product exchanges. The counts are of rows of the dense operand.
struct halo_summary {
  std::size_t received = 0;      ///< The distinct columns of its rows that other ranks own.
  std::size_t sent = 0;          ///< Its own columns, once for each rank that needs them.
  std::size_t neighbors = 0;     ///< The ranks that it sends to or receives from.
  std::size_t waiting_rows = 0;  ///< Its rows that need something received.

  friend bool operator==(const halo_summary&, const halo_summary&) = default;
};

/// A CSR matrix of which each process holds a block of rows, sharded over its own group. Its values
/// are fixed. It is move-only, and a matrix that was moved from refuses every call.
template <sparse_value T>
class distributed_csr {
  using site = std::source_location;

 public:
  using value_type = T;

  /// From each process's own rows. Collective, and what it refuses is a `collective_error`. A
  /// process holds at most `max_sparse_index` rows, and owns and uses at most as many columns.
  distributed_csr(located<place_group> group, const mpi_communicator& comm,
                  const row_block<T>& rows, const distributed_csr_options& options = {});

  /// The same, but it frees the rows before it fills the places, which lowers the peak of memory.
  distributed_csr(located<place_group> group, const mpi_communicator& comm, row_block<T>&& rows,
                  const distributed_csr_options& options = {});

  distributed_csr(distributed_csr&& other) noexcept;
  distributed_csr& operator=(distributed_csr&& other) noexcept;
  ~distributed_csr();

  /// Of the whole matrix.
  [[nodiscard]] std::size_t rows() const;
  [[nodiscard]] std::size_t cols() const;
  [[nodiscard]] std::size_t nnz() const;
  /// The first row of each rank but the first.
  [[nodiscard]] std::vector<std::size_t> boundaries() const;

  /// Of this process.
  [[nodiscard]] std::size_t row_offset() const;
  [[nodiscard]] std::size_t local_rows() const;
  [[nodiscard]] std::size_t column_offset() const;
  [[nodiscard]] std::size_t local_cols() const;
  [[nodiscard]] std::size_t local_nnz() const;
  [[nodiscard]] halo_summary halo() const;

  /// Uninitialized vectors of `n_cols` elements a row or a column: what a product writes, and what
  /// it reads. Neither is collective.
  [[nodiscard]] distributed_vector<T> make_row_partitioned(std::size_t n_cols = 1,
                                                           site where = site::current()) const;
  [[nodiscard]] distributed_vector<T> make_column_partitioned(std::size_t n_cols = 1,
                                                              site where = site::current()) const;

 private:
  friend struct detail::distributed_access;
  [[nodiscard]] detail::distributed_state<T>& state() const;

  std::unique_ptr<detail::distributed_state<T>> state_;
};

extern template class distributed_csr<float>;
extern template class distributed_csr<double>;

/// The library's way into a distributed matrix.
struct detail::distributed_access {
  template <sparse_value T>
  [[nodiscard]] static distributed_state<T>& state(const distributed_csr<T>& matrix) {
    return matrix.state();
  }
};

}  // namespace sharded
