#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/kernels/rounded.hpp>
#include <sharded/solve/cg_result.hpp>

#include <array>
#include <cmath>
#include <cstddef>

// The scalar steps of CG, which run on the device at the end of its two reductions.
namespace sharded::detail {

/// r, z and p are kept multiplied by a power of two that brings b near 1. That changes no bit of x,
/// and keeps their squares in range whatever the units of b are.
template <sparse_value T>
struct cg_state {
  T unscale;  ///< The reciprocal of that power.
  T norm_b;   ///< Scaled.
  T target;   ///< The relative residual that raises the stop flag.
  T rho;      ///< r·z
  std::size_t iterations;
  std::size_t max_iterations;
};

/// What an iteration tells the host.
struct cg_record {
  double residual;  ///< Relative. Not set if the iteration broke down, and so did not count.
  std::size_t iterations;
  bool stopped;
  stop_reason reason;  ///< If it stopped. `converged` is still to be confirmed.
};

/// alpha = r·z / p·q
struct choose_step {
  template <sparse_value T>
  SHARDED_FN void operator()(const std::array<T, 1>& sums, const cg_state<T>& state, T& alpha,
                             T& step, bool& stop, cg_record& record) const {
    const T curvature = sums[0];
    alpha = state.rho / curvature;
    step = multiply_rounded(alpha, state.unscale);
    const bool negative = std::isfinite(curvature) && curvature <= 0;
    stop = negative || !std::isfinite(curvature) || !std::isfinite(step);
    record = {0, state.iterations, stop,
              negative ? stop_reason::indefinite : stop_reason::non_finite};
  }
};

/// beta = r·z over the one before, and the verdict on the residual.
struct judge_residual {
  bool is_start;

  template <sparse_value T>
  SHARDED_FN void operator()(const std::array<T, 2>& sums, cg_state<T>& state, T& beta, bool& stop,
                             cg_record& record) const {
    const T residual = std::sqrt(sums[0]) / state.norm_b;
    const T rho = sums[1];
    beta = is_start ? T{0} : rho / state.rho;
    state.rho = rho;
    state.iterations += is_start ? 0U : 1U;

    stop_reason reason = stop_reason::max_iterations;
    if (residual <= state.target) {
      reason = stop_reason::converged;
    } else if (!std::isfinite(residual) || !std::isfinite(rho)) {
      reason = stop_reason::non_finite;
    } else if (rho <= 0) {
      reason = stop_reason::indefinite_preconditioner;
    }
    stop = reason != stop_reason::max_iterations || state.iterations >= state.max_iterations;
    record = {static_cast<double>(residual), state.iterations, stop, reason};
  }
};

}  // namespace sharded::detail
