#pragma once

#include <sharded/places/graph.hpp>

#include "solve/krylov_method.hpp"

#include <cstddef>
#include <functional>
#include <limits>
#include <span>
#include <vector>

namespace sharded::detail {

/// One solve by one method. All of it is valid.
template <sparse_value T>
struct krylov_problem {
  const linear_operator<T>* matrix;
  const solve_options<T>* options;
  const sharded_array<T>* b;
  const sharded_array<T>* guess;
  std::size_t max_iterations;
  std::size_t patience = stall_watch::endless;  ///< Less, if another method can take over.
  std::size_t earlier_iterations = 0;           ///< Of other methods, for the reports of progress.
  bool distrusts_tiny_diagonal = false;
  bool uses_multigrid = false;  ///< The solver's own.
};

/// The host's part of every method. It replays blocks of iterations until one stops, judges x by
/// its true residual, restarts, keeps the history, reports progress, and goes back to the best x
/// after a failure.
template <sparse_value T>
class krylov_driver {
 public:
  /// Borrows the vectors.
  krylov_driver(located<place_group> group, const krylov_setup<T>& setup,
                krylov_vectors<T>& vectors, method_pointer<T> method);

  /// For the operator and the options that it was made with. The answer is the vectors' x.
  [[nodiscard]] solve_result solve(located<place_group> group, const krylov_problem<T>& problem);

 private:
  class attempt;

  /// An x whose true residuals are known.
  struct measured_iterate {
    std::size_t iteration = 0;
    true_residual<T> residual{.attained = std::numeric_limits<double>::infinity()};
  };

  /// Puts the x that a failed solve should return in the vectors.
  [[nodiscard]] measured_iterate go_back(
      located<place_group> group, const attempt& failed, std::span<const double> history,
      const std::function<measured_iterate(std::size_t)>& repeat_until);

  /// Allocates for a block and captures it if it must, after a start has planned the operator. If
  /// that or the preconditioner cannot be captured, this and later solves run eagerly.
  void prepare_block(located<place_group> group, const linear_operator<T>& A, std::size_t index);
  void enqueue_block(located<place_group> group, const linear_operator<T>& A, std::size_t index);
  /// The step of a cycle after the last of that block.
  [[nodiscard]] std::size_t end_of_block(std::size_t index) const noexcept;

  method_pointer<T> method_;
  method_traits traits_;
  krylov_setup<T> setup_;
  krylov_vectors<T>* vectors_;
  sharded_array<T> best_x_;  ///< CG has none.
  measured_iterate best_measured_;
  sharded_array<iteration_record> log_;  ///< A record for each iteration of a block.
  /// A copy on a stream of its own, which the host can read while the next block runs.
  sharded_array<iteration_record> last_log_;
  std::vector<graph> blocks_;  ///< Those of a cycle, or the only one.
};

}  // namespace sharded::detail
