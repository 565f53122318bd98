// How `solve` chooses a method, and when it gives one up.

#include <sharded/algorithm/copy.hpp>

#include "core/element_types.hpp"
#include "solve/krylov_solver.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

namespace sharded::detail {
namespace {

/// One result for two runs, of which the second began from that iteration of the first.
solve_result joined(solve_result before, solve_result next, std::size_t iteration_of_guess) {
  std::size_t own_iterations = before.iterations;
  for (const failed_attempt& attempt : before.failed_attempts) {
    own_iterations -= attempt.iterations;
  }
  before.failed_attempts.push_back(
      {before.method, before.reason, own_iterations, before.used_multigrid});
  next.failed_attempts.insert(next.failed_attempts.begin(), before.failed_attempts.begin(),
                              before.failed_attempts.end());
  next.returned_iteration = next.returned_iteration != 0
                                ? before.iterations + next.returned_iteration
                                : iteration_of_guess;
  next.iterations += before.iterations;
  next.restarts += before.restarts;
  before.history.insert(before.history.end(), next.history.begin() + 1, next.history.end());
  next.history = std::move(before.history);
  return next;
}

template <sparse_value T>
sharded_array<T> copy_of(located<place_group> group, const sharded_array<T>& x) {
  sharded_array<T> kept;
  together(internals::raw(x).owners().get(), [&] { kept = vector_like(group, x); });
  copy(group, x, kept, blocking::no);
  return kept;
}

/// Whether a run has left both iterations and digits to gain.
template <sparse_value T>
bool leaves_room(const solve_result& last, const krylov_problem<T>& whole) noexcept {
  return !last.converged() && last.iterations < whole.max_iterations &&
         last.attained_tolerance > 100 * static_cast<double>(std::numeric_limits<T>::epsilon());
}

/// Several methods, each starting from the best x of the one before, with one result.
template <sparse_value T>
class method_chain {
 public:
  method_chain(located<place_group> group, krylov_solver<T>& solver, const krylov_problem<T>& whole)
      : group_(group), solver_(&solver), whole_(whole) {}

  [[nodiscard]] const solve_result& result() const noexcept { return *result_; }

  void run(solver_method method, std::size_t patience) {
    krylov_problem<T> problem = whole_;
    problem.patience = patience;
    if (!result_) {
      result_ = solver_->run(group_, method, problem);
      return;
    }
    // CG's last x may be far worse than the guess.
    const bool keeps_x = result_->method != solver_method::cg ||
                         result_->attained_tolerance < result_->history.front();
    if (keeps_x) {
      carried_ = copy_of(group_, solver_->vectors().x);
      problem.guess = &carried_;
    }
    problem.earlier_iterations += result_->iterations;
    problem.max_iterations -= result_->iterations;
    result_ = joined(*result_, solver_->run(group_, method, problem),
                     keeps_x ? result_->returned_iteration : 0);
  }

  /// The short recurrence is the cheaper by far. GMRES is the more robust, and a start from its x
  /// often gets the other going again.
  void take_turns_with_gmres(solver_method first, bool distrusts_tiny_diagonal) {
    // A residual may stand still while the iterations cross the mesh.
    const std::size_t patience =
        500 + (5 * static_cast<std::size_t>(std::sqrt(static_cast<double>(whole_.b->size()))));
    whole_.distrusts_tiny_diagonal = distrusts_tiny_diagonal;
    for (double before = 1;; before = result_->attained_tolerance) {
      run(first, patience);
      if (may_go_on()) {
        run(solver_method::gmres, std::max<std::size_t>(200, solver_->restart()));
      }
      if (!may_go_on() || !(result_->attained_tolerance < before / 10)) {
        return;
      }
    }
  }

  /// Whether the last method failed in a way that another may not.
  [[nodiscard]] bool may_go_on() const noexcept {
    const solve_result& last = *result_;
    const bool has_no_answer = last.reason == stop_reason::zero_diagonal ||
                               (last.reason == stop_reason::non_finite && last.history.size() == 1);
    return !has_no_answer && leaves_room(last, whole_);
  }

 private:
  located<place_group> group_;
  krylov_solver<T>* solver_;
  krylov_problem<T> whole_;
  sharded_array<T> carried_;
  std::optional<solve_result> result_;
};

/// Stagnation that has gained nothing is no sign of a singular matrix: p·Ap may have been zero.
bool shows_indefinite_system(const solve_result& of_cg) {
  return of_cg.reason == stop_reason::indefinite ||
         of_cg.reason == stop_reason::indefinite_preconditioner ||
         (of_cg.reason == stop_reason::stagnation && of_cg.attained_tolerance >= 1);
}

/// With one preconditioner.
template <sparse_value T>
solve_result try_methods(located<place_group> group, krylov_solver<T>& solver,
                         const krylov_problem<T>& problem) {
  if (solver.wanted_method() != solver_method::automatic) {
    return solver.run(group, solver.wanted_method(), problem);
  }
  method_chain<T> chain(group, solver, problem);
  const linear_operator<T>& A = *problem.matrix;
  krylov_vectors<T>& vectors = solver.vectors();
  const auto summarize = [&](zero_diagonal_rule rule) {
    return invert_diagonal(group, A, *problem.b, vectors, rule);
  };
  const diagonal_summary<T> diagonal = summarize(zero_diagonal_rule::none);
  // This also keeps a tiny entry from deciding the test of symmetry.
  const bool has_tiny_entries = static_cast<double>(diagonal.spread) * tiny_share > 1e-3 &&
                                summarize(zero_diagonal_rule::row_size_also_for_tiny).replaced_tiny;
  const std::optional<linear_operator<T>>& M = solver.preconditioner();
  if (M && problem.options->flexible) {
    chain.run(solver_method::gmres, stall_watch::endless);
  } else if (is_symmetric(group, A, operator_role::system, vectors) &&
             (!M || is_symmetric(group, *M, operator_role::preconditioner, vectors))) {
    const bool may_be_definite = !diagonal.mixed_signs && !diagonal.zero;
    if (may_be_definite) {
      chain.run(solver_method::cg, stall_watch::endless);
    }
    if (!may_be_definite || shows_indefinite_system(chain.result())) {
      chain.take_turns_with_gmres(solver_method::minres, true);
    }
  } else {
    // A tiny entry may only show the units of its unknown, and then Jacobi does well to use it.
    chain.take_turns_with_gmres(solver_method::bicgstab, false);
    if (has_tiny_entries && chain.may_go_on()) {
      chain.take_turns_with_gmres(solver_method::bicgstab, true);
    }
  }
  return chain.result();
}

template <sparse_value T>
solve_result try_multigrid(located<place_group> group, krylov_solver<T>& solver,
                           krylov_problem<T> problem) {
  solver_method method = solver.wanted_method();
  if (method == solver_method::automatic) {
    const linear_operator<T>& A = *problem.matrix;
    static_cast<void>(
        invert_diagonal(group, A, *problem.b, solver.vectors(), zero_diagonal_rule::none));
    method = is_symmetric(group, A, operator_role::system, solver.vectors())
                 ? solver_method::cg
                 : solver_method::bicgstab;
  }
  problem.patience = 50;
  return solver.run(group, method, problem);
}

}  // namespace

template <sparse_value T>
solve_result solve_automatically(located<place_group> group, krylov_solver<T>& solver,
                                 const krylov_problem<T>& problem) {
  if (!problem.uses_multigrid || solver.wanted_multigrid() == multigrid_use::always) {
    return try_methods(group, solver, problem);
  }
  solve_result first = try_multigrid(group, solver, problem);
  if (!leaves_room(first, problem)) {
    return first;
  }
  solver.drop_multigrid();
  const sharded_array<T> first_x = copy_of(group, solver.vectors().x);
  // Unless only rounding stood in the way, that x may be a worse start for Jacobi than the guess.
  const bool keeps_x = std::ranges::min(first.history) <= problem.options->tolerance;
  krylov_problem<T> rest = problem;
  rest.guess = keeps_x ? &first_x : problem.guess;
  rest.max_iterations -= first.iterations;
  rest.earlier_iterations = first.iterations;
  rest.uses_multigrid = false;
  solve_result result =
      joined(first, try_methods(group, solver, rest), keeps_x ? first.returned_iteration : 0);
  if (!result.converged() && first.attained_tolerance < result.attained_tolerance) {
    copy(group, first_x, solver.vectors().x, blocking::no);
    result.relative_residual = first.relative_residual;
    result.scaled_residual = first.scaled_residual;
    result.attained_tolerance = first.attained_tolerance;
    result.returned_iteration = first.returned_iteration;
  }
  return result;
}

SHARDED_INSTANTIATE(REAL, solve_automatically);

}  // namespace sharded::detail
