#pragma once

#include <sharded/amg/options.hpp>
#include <sharded/solve/linear_operator.hpp>

#include <cstddef>
#include <memory>
#include <type_traits>

namespace sharded {

namespace detail {
template <sparse_value T>
class amg_state;
}  // namespace detail

/// Algebraic multigrid by smoothed aggregation, as spec/multigrid.md defines it. Applying it runs
/// one V-cycle, which only enqueues, so any solver takes it as its preconditioner. No split or
/// backend changes a bit. It is precompiled.
///
/// It keeps nothing of the matrix but copies. Its own copies are cheap, and are the same operator,
/// which one thread uses at a time.
///
/// If the matrix is spread over processes, so is the hierarchy, and its calls are collective. Each
/// rank gives the modes of its own rows, or rank 0 gives all and the others an empty range.
template <sparse_value T>
class amg : public linear_operator<T> {
 public:
  /// Builds the hierarchy on the places. Blocks. A matrix that multigrid cannot help is no error:
  /// the summary says why there are no further levels.
  amg(located<place_group> group, const sharded_csr<T>& A, const amg_options<T>& options = {});

  /// Computes all levels for a matrix of the same pattern, in any split, with the aggregates and
  /// the patterns that it has. Blocks. Graphs that recorded the cycle stay valid, unless the values
  /// call for other kernels, as when they no longer fit a float.
  void refresh(located<place_group> group, const sharded_csr<T>& A);

  [[nodiscard]] const amg_summary& summary() const;

  /// A level's matrix as the cycle has it, scaled and rounded, and the prolongator from the next
  /// level to it. They block. Each process gets the rows that it owns, and calls them by itself.
  [[nodiscard]] host_csr<double> level_matrix(std::size_t level) const;
  [[nodiscard]] host_csr<double> prolongator(std::size_t level) const;

 private:
  explicit amg(std::shared_ptr<detail::amg_state<T>> state);
  [[nodiscard]] detail::amg_state<T>& state() const;

  std::shared_ptr<detail::amg_state<T>> state_;
};

}  // namespace sharded
