#include <sharded/detail/core/checks.hpp>
#include <sharded/solve/solvers.hpp>

#include "core/element_types.hpp"
#include "solve/krylov_solver.hpp"

#include <memory>
#include <utility>

namespace sharded {

std::string_view to_string(solver_method method) noexcept {
  switch (method) {
    case solver_method::automatic:
      return "automatic";
    case solver_method::cg:
      return "cg";
    case solver_method::minres:
      return "minres";
    case solver_method::gmres:
      return "gmres";
    case solver_method::bicgstab:
      return "bicgstab";
  }
  return "unknown";
}

std::string_view to_string(stop_reason reason) noexcept {
  switch (reason) {
    case stop_reason::converged:
      return "converged";
    case stop_reason::zero_rhs:
      return "zero_rhs";
    case stop_reason::max_iterations:
      return "max_iterations";
    case stop_reason::stagnation:
      return "stagnation";
    case stop_reason::zero_diagonal:
      return "zero_diagonal";
    case stop_reason::indefinite:
      return "indefinite";
    case stop_reason::indefinite_preconditioner:
      return "indefinite_preconditioner";
    case stop_reason::non_finite:
      return "non_finite";
    case stop_reason::rho_breakdown:
      return "rho_breakdown";
    case stop_reason::alpha_breakdown:
      return "alpha_breakdown";
    case stop_reason::omega_breakdown:
      return "omega_breakdown";
    case stop_reason::divergence:
      return "divergence";
  }
  return "unknown";
}

template <sparse_value T>
linear_solver<T>::linear_solver(solver_method method, solve_options<T> options)
    : solver_(std::make_unique<detail::krylov_solver<T>>(method, std::move(options))) {
  solver_->check_options();
}

template <sparse_value T>
linear_solver<T>::linear_solver(linear_solver&& other) noexcept = default;
template <sparse_value T>
linear_solver<T>& linear_solver<T>::operator=(linear_solver&& other) noexcept = default;
template <sparse_value T>
linear_solver<T>::~linear_solver() = default;

template <sparse_value T>
sparse_engine linear_solver<T>::engine() const noexcept {
  return solver_ ? solver_->options().engine : native_engine();
}

template <sparse_value T>
double linear_solver<T>::setup_seconds() const noexcept {
  return solver_ ? solver_->multigrid().seconds() : 0;
}

template <sparse_value T>
solve_result linear_solver<T>::run(located<place_group> group, const linear_operator<T>& A,
                                   const sharded_array<T>& b, sharded_array<T>& x) {
  if (!solver_) {
    detail::refuse("solve", "the solver was moved from; assign a new one to it");
  }
  return solver_->solve(group, A, b, x);
}

SHARDED_INSTANTIATE_CLASS(REAL, linear_solver);

namespace detail {

template <sparse_value T>
solve_result solve_once(located<place_group> group, solver_method method,
                        const linear_operator<T>& A, const sharded_array<T>& b, sharded_array<T>& x,
                        const solve_options<T>& options) {
  return krylov_solver<T>(method, options).solve(group, A, b, x);
}

SHARDED_INSTANTIATE(REAL, solve_once);

}  // namespace detail
}  // namespace sharded
