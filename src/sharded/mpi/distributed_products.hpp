#pragma once

#include <sharded/mpi/distributed_csr.hpp>
#include <sharded/sparse/rebalance.hpp>

#include <cstddef>
#include <type_traits>

// Every rank makes these calls, in the same order and with the same width and engine. With the
// native engine their results have the bits of one process. None can be captured.
namespace sharded {

/// y = alpha A x + beta y, where x is split as the columns are and y as the rows.
///
/// It sends each neighbour the entries of x that it needs, while the rows that need none run. It
/// blocks until the messages have passed, and only enqueues the rest. The first product of a width
/// and an engine plans on all ranks, and if that fails on one all throw `collective_error`.
template <sparse_value T>
void spmv(located<place_group> group, const distributed_csr<T>& matrix,
          const distributed_vector<T>& x, distributed_vector<T>& y,
          std::type_identity_t<coefficient<T>> alpha = T{1},
          std::type_identity_t<coefficient<T>> beta = T{0}, sparse_engine engine = native_engine());

/// The same for row-major B and C of `n_cols` columns.
template <sparse_value T>
void spmm(located<place_group> group, const distributed_csr<T>& matrix,
          const distributed_vector<T>& B, distributed_vector<T>& C, std::size_t n_cols,
          std::type_identity_t<coefficient<T>> alpha = T{1},
          std::type_identity_t<coefficient<T>> beta = T{0}, sparse_engine engine = native_engine());

/// As for a `sharded_csr`, and refused unless the columns are split as the rows are. It sends
/// nothing.
template <sparse_value T>
void diagonal(located<place_group> group, const distributed_csr<T>& matrix,
              distributed_vector<T>& out, blocking mode = blocking::yes);

/// Of one process. Its two kinds of rows run one after the other, so each has a split of its own.
struct distributed_rebalance_report {
  rebalance_report interior{};
  rebalance_report waiting{};  ///< The rows that need a remote entry.

  [[nodiscard]] bool changed() const noexcept { return interior.changed() || waiting.changed(); }
};

/// `rebalance` of each process's rows over its own places; no row changes its process. What it
/// refuses is a `collective_error`.
template <sparse_value T>
distributed_rebalance_report rebalance(located<place_group> group, distributed_csr<T>& matrix,
                                       const rebalance_options& options = {});

}  // namespace sharded
