#pragma once

#include "solve/krylov_method.hpp"
#include "solve/row_terms.hpp"

#include <array>
#include <limits>

// Conjugate gradients. An iteration is
//
//     x += alpha p;  p = z + beta p;  q = A p;  alpha = r·z / p·q;
//     r -= alpha q;  z = M r;  beta = r·z / old r·z
//
// Its step to x is thus left for the next one to take, in the pass that reads p anyway. The scalar
// steps run on the device, at the end of the two reductions.
//
// A preconditioner other than Jacobi costs more than all the rest, so there z and beta are left for
// the next iteration too, and the iteration that converges does not apply it.
namespace sharded::detail::cg_steps {

template <sparse_value T>
struct cg_state {
  run_limits<T> limits;
  T unscale;
  T rho;  ///< r·z
  /// With Jacobi, the rounding error of p·Ap: epsilon times p·Dp, for the diagonal D.
  T noise;
  bool near_null = false;
  bool owes_step = false;  ///< Whether x has yet to take the last one.
};

/// x += step p, and p = z + beta p.
struct update_direction {
  template <sparse_value T>
  SHARDED_FN void operator()(T& x, T& p, T step, T beta, T z) const {
    x = add_multiple(x, step, p);
    p = add_multiple(z, beta, p);
  }
  template <sparse_value T>
  SHARDED_FN void operator()(T& x, T& p, T step, T beta, T r, T inverse_diagonal) const {
    (*this)(x, p, step, beta, multiply_rounded(inverse_diagonal, r));
  }
};

/// The terms of p·Ap, and of its rounding error where no recurrence gives that.
struct curvature_terms {
  template <sparse_value T>
  SHARDED_FN std::array<T, 1> operator()(T p, T q) const {
    return {multiply_rounded(p, q)};
  }
  template <sparse_value T>
  SHARDED_FN std::array<T, 2> operator()(T p, T q, T inverse_diagonal) const {
    const T tiny = multiply_rounded(std::numeric_limits<T>::epsilon(), p);
    return {multiply_rounded(p, q), std::fabs(multiply_rounded(tiny, p / inverse_diagonal))};
  }
};

/// alpha = r·z / p·q, and the step, which is alpha for the x that is not scaled.
struct choose_step {
  template <sparse_value T, std::size_t Count>
  SHARDED_FN void operator()(const std::array<T, Count>& sums, cg_state<T>& state, T& alpha,
                             T& step, bool& stop, iteration_record& record) const {
    const T curvature = sums[0];
    const T noise = Count == 1 ? state.noise : sums[Count - 1];
    const T next = state.rho / curvature;
    // p lies in the null space. The part of b there cannot be met, and the residual turns away.
    const bool singular = std::isfinite(curvature) && std::fabs(curvature) <= noise;
    // A singular matrix that was assembled, or printed with 15 digits, is only this near to one.
    constexpr T assembly_epsilons = std::same_as<T, double> ? 450 : 1;
    state.near_null =
        state.near_null || (std::isfinite(curvature) &&
                            std::fabs(curvature) <= multiply_rounded(assembly_epsilons, noise));
    const bool sign_changed = alpha != 0 && (next < 0) != (alpha < 0);
    alpha = next;
    state.owes_step = false;
    step = multiply_rounded(alpha, state.unscale);
    const bool finite = std::isfinite(curvature) && std::isfinite(step);
    stop = singular || sign_changed || !finite;
    const stop_reason breakdown = finite ? stop_reason::indefinite : stop_reason::non_finite;
    record = {0,
              0,
              state.limits.iterations,
              stop,
              singular ? stop_reason::stagnation : breakdown,
              state.near_null};
  }
};

/// r -= alpha q, and the terms of the two norms.
struct norm_terms {
  template <sparse_value T>
  SHARDED_FN std::array<T, 2> operator()(const norm_scales<T>& scales, T inverse_diagonal, T& r,
                                         T alpha, T q) const {
    r = add_multiple(r, -alpha, q);
    return scales.squares(r, inverse_diagonal);
  }
};

/// The same, and the term of r·z.
template <bool IsJacobi>
struct residual_terms {
  template <sparse_value T>
  SHARDED_FN std::array<T, 3> operator()(const norm_scales<T>& scales, T inverse_diagonal, T& r,
                                         T alpha, T q) const {
    const std::array<T, 2> squares = norm_terms{}(scales, inverse_diagonal, r, alpha, q);
    const T z = IsJacobi ? multiply_rounded(inverse_diagonal, r) : r;
    return {squares[0], squares[1], multiply_rounded(r, z)};
  }
};

/// beta = r·z over the one before. Returns why the run must end, or else `max_iterations`.
template <sparse_value T>
SHARDED_FN stop_reason find_beta(T rho, cg_state<T>& state, T& beta) {
  using limits = std::numeric_limits<T>;
  const bool is_first = state.rho == 0;
  beta = is_first ? T{0} : rho / state.rho;
  state.rho = rho;
  state.noise = add_multiple(multiply_rounded(limits::epsilon(), std::fabs(rho)), beta,
                             multiply_rounded(beta, state.noise));
  if (!std::isfinite(rho)) {
    return stop_reason::non_finite;
  }
  if (!is_first && std::fabs(rho) < limits::min()) {
    return stop_reason::converged;  // It underflows, and a restart scales it anew.
  }
  return rho == 0 || beta < 0 ? stop_reason::indefinite_preconditioner
                              : stop_reason::max_iterations;
}

/// Whether the run goes on, from the two norms. Given r·z too, it also finds beta.
struct end_iteration {
  bool is_start;

  template <sparse_value T, std::size_t Count>
  SHARDED_FN void operator()(const std::array<T, Count>& sums, cg_state<T>& state, T& beta,
                             bool& stop, iteration_record& record) const {
    state.limits.iterations += is_start ? 0U : 1U;
    state.owes_step = !is_start;
    record = state.limits.check(sums[0], sums[1]);
    if constexpr (Count == 3) {
      const stop_reason of_beta = find_beta(sums[2], state, beta);
      if (record.reason == stop_reason::max_iterations) {
        record.reason = of_beta;
        record.stopped = record.stopped || of_beta != stop_reason::max_iterations;
      }
    }
    record.near_null = state.near_null;
    stop = record.stopped;
  }
};

/// beta, from r·z alone.
struct begin_iteration {
  template <sparse_value T>
  SHARDED_FN void operator()(const std::array<T, 1>& sums, cg_state<T>& state, T& beta, bool& stop,
                             iteration_record& record) const {
    const stop_reason reason = find_beta(sums[0], state, beta);
    stop = reason != stop_reason::max_iterations;
    record = {0, 0, state.limits.iterations, stop, reason, state.near_null};
  }
};

struct take_last_step {
  template <sparse_value T>
  SHARDED_FN void operator()(T& x, T p, T step, const cg_state<T>& state) const {
    x = state.owes_step ? add_multiple(x, step, p) : x;
  }
};

}  // namespace sharded::detail::cg_steps
