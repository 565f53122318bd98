#pragma once

#include <sharded/algorithm/stop_flag.hpp>
#include <sharded/solve/cg_options.hpp>
#include <sharded/solve/cg_scalars.hpp>
#include <sharded/solve/linear_operator.hpp>

#include <optional>

namespace sharded::detail {

/// The vectors and scalars of CG, and the calls that advance them.
///
/// An iteration leaves its step to x for the next one to take, in the pass that reads p anyway.
/// `take_last_step` ends a run of them.
template <sparse_value T>
class cg_recurrence {
 public:
  cg_recurrence(located<place_group> group, const linear_operator<T>& A,
                const cg_options<T>& options);

  /// Reads the diagonal, if Jacobi needs it, and returns what is wrong with it. Blocks.
  [[nodiscard]] std::optional<stop_reason> set_up(located<place_group> group,
                                                  const linear_operator<T>& A);

  /// Begins again from x, with r = `scale` (b - A x), and writes the one element of `record`.
  void start(located<place_group> group, const linear_operator<T>& A, const sharded_array<T>& b,
             T scale, cg_state<T> state, sharded_array<cg_record> record);

  /// One iteration, unless the last has stopped the run. It only enqueues, if A does.
  void iterate(located<place_group> group, const linear_operator<T>& A,
               sharded_array<cg_record> record);

  void take_last_step(located<place_group> group);

  [[nodiscard]] sharded_array<T>& x() noexcept { return x_; }
  /// Scaled as b is.
  [[nodiscard]] const sharded_array<T>& r() const noexcept { return r_; }

 private:
  /// r -= alpha q, then z and the verdict.
  void descend(located<place_group> group, const linear_operator<T>& A, judge_residual judge,
               sharded_array<cg_record>& record);

  preconditioner_function<T> custom_;
  bool is_jacobi_;
  sharded_array<T> x_;
  sharded_array<T> r_;
  sharded_array<T> p_;
  sharded_array<T> q_;
  sharded_array<T> z_;                 ///< Only for a preconditioner of the caller's.
  sharded_array<T> inverse_diagonal_;  ///< Only for Jacobi, whose z is never stored.
  device_scalar<cg_state<T>> state_;
  device_scalar<T> alpha_;
  device_scalar<T> step_;  ///< alpha, for x, which is not scaled.
  device_scalar<T> beta_;
  stop_flag stop_;
};

extern template class cg_recurrence<float>;
extern template class cg_recurrence<double>;

}  // namespace sharded::detail
