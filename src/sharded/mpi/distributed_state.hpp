#pragma once

#include <sharded/mpi/distributed_csr.hpp>
#include <sharded/mpi/distributed_products.hpp>
#include <sharded/mpi/halo.hpp>

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace sharded::detail {

/// One process's part of a matrix, in the two halves of `split_rows`, and its products. The dense
/// operands are this process's elements, and are contiguous.
template <sparse_value T>
class distributed_state {
 public:
  struct shape {
    partition rows;
    partition columns;
    std::size_t nnz;
  };

  /// What stays in the places.
  struct halves {
    sharded_csr<T> interior;
    sharded_csr<T> waiting;
    row_list<T> waiting_rows;
    row_list<T> own_columns;
  };

  distributed_state(shape whole, halves own, halo<T> remote) noexcept
      : whole_(std::move(whole)), own_(std::move(own)), halo_(std::move(remote)) {}

  [[nodiscard]] const shape& whole() const noexcept { return whole_; }
  [[nodiscard]] const halves& own() const noexcept { return own_; }
  [[nodiscard]] const halo<T>& remote() const noexcept { return halo_; }

  /// Refuses another group than the matrix's.
  [[nodiscard]] group_state& checked_group(const place_group& group, std::string_view call) const;
  /// Refuses a matrix whose columns are not split as its rows are.
  void check_aligned(std::string_view call) const;

  /// Allocates what the calls of a width need, apart from plans. Not collective.
  void reserve(located<place_group> group, std::size_t width);
  /// `n_cols` is unset for an SpMV.
  void multiply(located<place_group> group, const raw_array& x, const raw_array& y,
                std::optional<std::size_t> n_cols, coefficient<T> alpha, coefficient<T> beta,
                sparse_engine engine);
  void diagonal(located<place_group> group, const raw_array& out);
  [[nodiscard]] distributed_rebalance_report rebalance(located<place_group> group,
                                                       const rebalance_options& options);

 private:
  /// The operands of the waiting rows. Narrower products use the memory of the widest.
  struct workspace {
    sharded_array<T> x;  ///< A shard a place for the own columns, and one for the remote.
    sharded_array<T> y;
    std::size_t width;
    std::size_t widest;
  };

  [[nodiscard]] workspace& workspace_for(located<place_group> group, std::size_t width);

  shape whole_;
  halves own_;
  halo<T> halo_;
  std::optional<workspace> workspace_;
  /// The widths and engines that every rank has planned. It is the same on each.
  std::vector<std::pair<std::size_t, sparse_engine>> planned_;
};

extern template class distributed_state<float>;
extern template class distributed_state<double>;

}  // namespace sharded::detail
