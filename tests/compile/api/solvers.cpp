#include "caller.hpp"

#include <string_view>
#include <vector>

namespace caller {

static_assert(move_only<cg_solver<float>, cg_solver<double>>);

void solves(const place_group& group, const sharded_csr<double>& A, const doubles& b, doubles& x) {
  const auto own = [](const place_group&, const doubles&, doubles&) {};
  const cg_options<double> options{.tolerance = 1e-6,
                                   .max_iterations = 10,
                                   .preconditioner = own,
                                   .engine = native_engine(),
                                   .block_length = 4,
                                   .on_progress = [](size_t, double) {},
                                   .absolute_tolerance = 1e-12,
                                   .norm = residual_norm::plain};
  gives<cg_result>(cg(group, A, b, x),
                   cg(group, A, b, x, {.preconditioner = preconditioner_kind::none}));
  gives<std::string_view>(to_string(preconditioner_kind::jacobi), to_string(residual_norm::both));
  cg_solver<double> solver;
  solver = cg_solver<double>(options);
  gives<cg_result>(solver.solve(group, A, b, x));
}

void other_methods(const place_group& group, const sharded_csr<double>& A, const doubles& b,
                   doubles& x) {
  const gmres_options<double> options{.tolerance = 1e-6, .restart = max_restart, .flexible = true};
  gives<gmres_result>(gmres(group, A, b, x, options),
                      gmres_solver<double>(options).solve(group, A, b, x));
  const auto watch = [](const iteration_report<double>& report) {
    gives<const doubles*>(report.x);
  };
  gives<gmres_result>(
      gmres(group, A, b, x,
            {.on_iteration = watch, .side = preconditioner_side::left, .runs_to_limit = true}));
  gives<preconditioner_side>(preconditioner_side::right);
  gives<minres_result>(minres(group, A, b, x, minres_options<double>{}),
                       minres_solver<double>().solve(group, A, b, x));
  gives<bicgstab_result>(bicgstab(group, A, b, x, bicgstab_options<double>{}),
                         bicgstab_solver<double>().solve(group, A, b, x));
  const solve_result result =
      solve(group, A, b, x, solve_options<double>{.method = solver_method::automatic});
  gives<solve_result>(linear_solver<double>().solve(group, A, b, x));
  gives<std::string_view>(to_string(result.method));
  gives<std::vector<failed_attempt>>(result.failed_attempts);
}

void operators(const place_group& group, const sharded_csr<double>& A, const doubles& b,
               doubles& x) {
  const linear_operator<double> stored = A;
  const operator_function<double> apply = [](const place_group&, const doubles&, doubles&) {};
  const linear_operator<double> own(
      apply, operator_options<double>{.diagonal = [](const place_group&, doubles&) {},
                                      .may_capture = false});
  gives<cg_result>(cg(group, own, b, x, {.preconditioner = stored}),
                   cg(group, A, b, x, {.preconditioner = A}),
                   cg_solver<double>().solve(group, own, b, x));
}

void multigrid(const place_group& group, const sharded_csr<double>& A, const doubles& b,
               doubles& x) {
  const std::vector<double> modes = rigid_body_modes(std::vector<double>(), 3);
  const amg_options<double> options{.near_null_space = modes, .block_size = max_block_size};
  amg<double> M(group, A, options);
  M = amg<double>(group, A, {.near_null_space = b});
  M.refresh(group, A);
  M.apply(group, b, x);
  gives<host_csr<double>>(M.level_matrix(0), M.prolongator(0));
  const amg_summary summary = M.summary();
  gives<size_t>(summary.levels[0].rows, summary.levels[0].nnz);
  gives<double>(summary.operator_complexity(), linear_solver<double>().setup_seconds());
  using enum coarsening_end;
  gives<coarsening_end>(summary.end, small_enough, weakly_coupled, stalled, too_dense,
                        zero_diagonal, indefinite);
  const solve_result result =
      solve(group, A, b, x, {.preconditioner = preconditioner_kind::amg, .multigrid = options});
  gives<cg_result>(cg(group, A, b, x, {.preconditioner = M}),
                   cg(group, A, b, x, {.preconditioner = preconditioner_kind::automatic}));
  gives<bool>(summary.has_float_levels, result.used_multigrid, result.multigrid == summary,
              operator_options<double>{.is_inexact = true}.is_inexact);
}

void results(const cg_result& result) {
  using enum stop_reason;
  gives<stop_reason>(result.reason, converged, zero_rhs, max_iterations, stagnation, zero_diagonal,
                     indefinite, indefinite_preconditioner, non_finite, rho_breakdown,
                     alpha_breakdown, omega_breakdown, divergence);
  gives<std::string_view>(to_string(result.reason));
  gives<size_t>(result.iterations, result.restarts, result.returned_iteration);
  gives<double>(result.relative_residual, result.scaled_residual, result.attained_tolerance);
  gives<std::vector<double>>(result.history);
  gives<bool>(result.converged(), result == solve_result{});
}

}  // namespace caller
