#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/mpi/communicator.hpp>
#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <utility>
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

/// This process's rows of a matrix. Blocks, and is not collective.
template <sparse_value T>
[[nodiscard]] row_block<T> to_row_block(located<place_group> group, const sharded_csr<T>& matrix);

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

/// This process's rows of the `rigid_body_modes` of all ranks' nodes. The form with no communicator
/// would turn each rank's nodes about another point.
[[nodiscard]] std::vector<float> rigid_body_modes(const mpi_communicator& comm,
                                                  std::span<const float> coordinates,
                                                  std::size_t dimensions);
[[nodiscard]] std::vector<double> rigid_body_modes(const mpi_communicator& comm,
                                                   std::span<const double> coordinates,
                                                   std::size_t dimensions);

template <sparse_value T>
class distributed_csr;

/// A `sharded_array` of which each process holds consecutive elements, in rank order and
/// contiguously. It can be passed and kept as one, but the calls that work within one process, such
/// as scans and sorts, refuse it and take its `local()`.
template <array_value T>
class distributed_vector : public sharded_array<T> {
 public:
  /// Has no processes, like a vector that was moved from. Calls on its data are refused.
  distributed_vector() = default;

  /// Uninitialized memory. `layout` is that of this process's own elements. Collective; a bad
  /// argument throws `collective_error` on every rank.
  [[nodiscard]] static distributed_vector allocate(located<place_group> group,
                                                   const mpi_communicator& comm,
                                                   const shard_layout& layout,
                                                   const array_options& options = {}) {
    return distributed_vector(detail::as_array<T>(detail::allocate_distributed(
        *group, detail::internals::state(comm), layout, options, detail::element_type::of<T>(),
        {.label = "allocate", .where = group.where()})));
  }

  /// Uninitialized memory, split as `model` is. Not collective.
  template <array_value U>
  [[nodiscard]] static distributed_vector allocate_like(
      const sharded_array<U>& model, std::source_location where = std::source_location::current()) {
    return distributed_vector(sharded_array<T>::allocate_like(model, where));
  }

 private:
  template <sparse_value U>
  friend class distributed_csr;

  explicit distributed_vector(sharded_array<T>&& array) noexcept
      : sharded_array<T>(std::move(array)) {}
};

template <array_value T>
inline constexpr bool detail::is_container<distributed_vector<T>> = true;

/// How a new `distributed_csr` is laid out over processes and places.
struct distributed_csr_options {
  /// How many elements of x this rank owns; give it on every rank or on none. By default a square
  /// matrix has its columns split as its rows are, and any other has them shared out evenly.
  std::optional<std::size_t> local_cols{};
  /// How this process shards its rows over its places.
  csr_options local{};
  /// For `from_triplets`: how many rows this rank owns; give it on every rank or on none. By
  /// default they are shared out evenly.
  std::optional<std::size_t> local_rows{};
};

/// A `sharded_csr` of which each process holds a block of rows, sharded over its own group. It can
/// be passed and kept as one, but the calls that work within one process refuse it; docs/mpi.md
/// lists them. The `rebalance` below needs this type.
template <sparse_value T>
class distributed_csr : public sharded_csr<T> {
  using site = std::source_location;

 public:
  /// From each process's own rows. Collective; a bad argument throws `collective_error` on every
  /// rank. A process holds at most `max_sparse_index` rows, and owns and uses at most as many
  /// columns.
  distributed_csr(located<place_group> group, const mpi_communicator& comm,
                  const row_block<T>& rows, const distributed_csr_options& options = {});

  /// The same, but it frees the rows before it fills the places, which lowers the peak of memory.
  distributed_csr(located<place_group> group, const mpi_communicator& comm, row_block<T>&& rows,
                  const distributed_csr_options& options = {});

  /// From triplets with global indices, which any rank may give for any row. They are sent to the
  /// row's owner, and add up as in one process that had those of all ranks, in rank order.
  /// `set_values` then takes a value for each of this rank's triplets, and is collective too.
  [[nodiscard]] static distributed_csr from_triplets(
      located<place_group> group, const mpi_communicator& comm, std::size_t rows, std::size_t cols,
      std::span<const std::int64_t> i, std::span<const std::int64_t> j, std::span<const T> values,
      const distributed_csr_options& options = {});
  [[nodiscard]] static distributed_csr from_triplets(
      located<place_group> group, const mpi_communicator& comm, std::size_t rows, std::size_t cols,
      std::span<const std::int32_t> i, std::span<const std::int32_t> j, std::span<const T> values,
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

 private:
  explicit distributed_csr(std::unique_ptr<detail::distributed_rows<T>> rows) noexcept;
};

/// What `rebalance` did in one process. Its interior rows and the rows that wait for the halo run
/// one after the other, so each kind has a split of its own.
struct distributed_rebalance_report {
  rebalance_report interior{};
  rebalance_report waiting{};  ///< The rows that need a remote entry.

  [[nodiscard]] bool changed() const noexcept { return interior.changed() || waiting.changed(); }
};

/// `rebalance` of each process's rows over its own places; no row changes its process. Collective;
/// a bad argument throws `collective_error` on every rank.
template <sparse_value T>
distributed_rebalance_report rebalance(located<place_group> group, distributed_csr<T>& matrix,
                                       const rebalance_options& options = {});

}  // namespace sharded
