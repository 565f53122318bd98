#pragma once

#include <sharded/places/graph.hpp>
#include <sharded/solve/cg_recurrence.hpp>

#include <cstddef>
#include <vector>

namespace sharded::detail {

/// Refuses options that are out of range.
template <sparse_value T>
void check_cg_options(const cg_options<T>& options);

/// The host's part of CG: it launches blocks of iterations until one stops, and judges the result
/// by its true residual. Every call is given the operator and the options that it was made with.
template <sparse_value T>
class cg_method {
 public:
  cg_method(located<place_group> group, const linear_operator<T>& A, const cg_options<T>& options);

  /// The arguments are valid.
  [[nodiscard]] cg_result solve(located<place_group> group, const linear_operator<T>& A,
                                const cg_options<T>& options, const sharded_array<T>& b,
                                sharded_array<T>& x);

 private:
  /// Iterates from a start until the device stops, adding to the result's count and history.
  [[nodiscard]] stop_reason run(located<place_group> group, const linear_operator<T>& A,
                                const cg_options<T>& options, const cg_state<T>& limits,
                                cg_result& result);
  /// Captures the block if it can and must, after a start has planned all that it calls.
  void prepare_block(located<place_group> group, const linear_operator<T>& A);
  void enqueue_block(located<place_group> group, const linear_operator<T>& A);

  cg_recurrence<T> recurrence_;
  sharded_array<cg_record> log_;  ///< A record for each iteration of a block.
  /// A copy on a stream of its own, which the host can read while the next block runs.
  sharded_array<cg_record> last_log_;
  graph block_;
};

extern template class cg_method<float>;
extern template class cg_method<double>;

}  // namespace sharded::detail
