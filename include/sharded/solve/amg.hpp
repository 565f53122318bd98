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

/// A smoothed-aggregation algebraic multigrid preconditioner, for any solver. Applying it enqueues
/// one V-cycle. It is bitwise reproducible across splits and backends, and needs no nvcc.
///
/// It does not refer to the matrix after set-up. Copying an `amg` is cheap, and copies share one
/// hierarchy, which one thread may use at a time.
///
/// If the matrix is spread over processes, so is the hierarchy, and its calls are collective. Each
/// rank gives the modes of its own rows, or rank 0 gives all and the others an empty range.
template <sparse_value T>
class amg : public linear_operator<T> {
 public:
  /// Builds the hierarchy for A. Blocks. A matrix that cannot be coarsened is not an error:
  /// `summary().end` says why there are no further levels.
  amg(located<place_group> group, const sharded_csr<T>& A, const amg_options<T>& options = {});

  /// Recomputes every level for a matrix with the same sparsity pattern, in any split, reusing the
  /// aggregates and the coarse patterns. Blocks. Graphs that recorded the cycle stay valid, unless
  /// the new values need other kernels, as when they no longer fit a float.
  void refresh(located<place_group> group, const sharded_csr<T>& A);

  /// The size of each level, and why coarsening stopped.
  [[nodiscard]] const amg_summary& summary() const;

  /// A host copy of the matrix of a level, scaled and rounded as the cycle uses it. Level 0 is the
  /// finest. Blocks. It is not collective: each process gets the rows that it owns.
  [[nodiscard]] host_csr<double> level_matrix(std::size_t level) const;
  /// A host copy of the prolongator from `level + 1` to `level`, fetched as by `level_matrix`.
  [[nodiscard]] host_csr<double> prolongator(std::size_t level) const;

 private:
  explicit amg(std::shared_ptr<detail::amg_state<T>> state);
  [[nodiscard]] detail::amg_state<T>& state() const;

  std::shared_ptr<detail::amg_state<T>> state_;
};

}  // namespace sharded
