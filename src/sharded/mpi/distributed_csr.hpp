#pragma once

#include <sharded/mpi/distributed_vector.hpp>
#include <sharded/mpi/row_block.hpp>
#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <cstddef>
#include <optional>
#include <source_location>

namespace sharded {

struct distributed_csr_options {
  /// How many elements of x this rank owns; give it on every rank or on none. By default a square
  /// matrix has its columns split as its rows are, and any other has them shared out evenly.
  std::optional<std::size_t> local_cols{};
  /// How this process shards its rows over its places.
  csr_options local{};
};

/// The way to make a `sharded_csr` of which each process holds a block of rows, sharded over its
/// own group. It adds nothing else, so it can be passed and kept as one.
template <sparse_value T>
class distributed_csr : public sharded_csr<T> {
  using site = std::source_location;

 public:
  /// From each process's own rows. Collective, and what it refuses is a `collective_error`. A
  /// process holds at most `max_sparse_index` rows, and owns and uses at most as many columns.
  distributed_csr(located<place_group> group, const mpi_communicator& comm,
                  const row_block<T>& rows, const distributed_csr_options& options = {});

  /// The same, but it frees the rows before it fills the places, which lowers the peak of memory.
  distributed_csr(located<place_group> group, const mpi_communicator& comm, row_block<T>&& rows,
                  const distributed_csr_options& options = {});

  [[nodiscard]] distributed_vector<T> make_row_partitioned(std::size_t n_cols = 1,
                                                           site where = site::current()) const {
    return distributed_vector<T>(
        sharded_csr<T>::make_row_partitioned(n_cols, backing::contiguous, where));
  }
  [[nodiscard]] distributed_vector<T> make_column_partitioned(std::size_t n_cols = 1,
                                                              site where = site::current()) const {
    return distributed_vector<T>(sharded_csr<T>::make_column_partitioned(n_cols, where));
  }
};

extern template class distributed_csr<float>;
extern template class distributed_csr<double>;

/// Of one process. Its two kinds of rows run one after the other, so each has a split of its own.
struct distributed_rebalance_report {
  rebalance_report interior{};
  rebalance_report waiting{};  ///< The rows that need a remote entry.

  [[nodiscard]] bool changed() const noexcept { return interior.changed() || waiting.changed(); }
};

/// `rebalance` of each process's rows over its own places; no row changes its process. Collective,
/// and what it refuses is a `collective_error`.
template <sparse_value T>
distributed_rebalance_report rebalance(located<place_group> group, distributed_csr<T>& matrix,
                                       const rebalance_options& options = {});

}  // namespace sharded
