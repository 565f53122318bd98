#include "verdict.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace sharded::cli {
namespace {

constexpr std::string_view let_it_choose = "leave out --method to let the solver choose";

/// Empty if x is no better than zero.
std::string describe_attained(const solve_result& result) {
  // Twice the attained one, rounded to a digit, is safely above it.
  const double reachable = 2 * result.attained_tolerance;
  return reachable < 1 ? fmt::format("; the best solution found meets --tol {:.0e}", reachable)
                       : "";
}

std::string advice_after_stall(const solve_result& result, const request& wanted,
                               bool is_symmetric) {
  if (wanted.method == solver_method::automatic) {
    return fmt::format("--method {} keeps trying for longer, and a direct solver may do better",
                       is_symmetric ? "minres" : "bicgstab");
  }
  return fmt::format("{}{}", result.method == solver_method::gmres ? "raise --restart, or " : "",
                     let_it_choose);
}

std::string describe_stagnation(const solve_result& result, const request& wanted,
                                bool is_symmetric) {
  const double least = std::ranges::min(result.history);
  const bool met_rounding =
      least <= std::max(wanted.tolerance, 1e-13) && result.attained_tolerance < 1e-6;
  if (result.method != solver_method::cg && !met_rounding) {
    return fmt::format(
        "the residual has stopped decreasing: the matrix may be singular with b outside its range, "
        "or it may need a stronger preconditioner; {}",
        advice_after_stall(result, wanted, is_symmetric));
  }
  return fmt::format(
      "the tolerance cannot be reached, {}",
      result.method == solver_method::cg && result.history.back() > 10 * least
          ? "and the residual began to grow: the matrix may be singular with b outside its range"
          : "because of rounding errors or because the matrix is singular with b outside its "
            "range");
}

std::string describe_failure(const solve_result& result, const request& wanted,
                             const matrix_analysis& analysis,
                             const std::function<std::size_t()>& inconsistent_row) {
  switch (result.reason) {
    case stop_reason::max_iterations:
      return fmt::format("the iteration limit was reached; {}",
                         analysis.asymmetry && needs_symmetry(result.method)
                             ? "the matrix is not symmetric, so more iterations may not help"
                             : "raise --max-iterations");
    case stop_reason::stagnation:
      return describe_stagnation(result, wanted, !analysis.asymmetry) + describe_attained(result);
    case stop_reason::zero_diagonal:
      if (result.method != solver_method::cg || !analysis.zero_diagonal) {
        return fmt::format("row {} is zero and its b is not, so there is no solution",
                           inconsistent_row() + 1);
      }
      return fmt::format(
          "the diagonal entry of row {} is zero or missing, and CG with the Jacobi "
          "preconditioner divides by it; {}",
          *analysis.zero_diagonal + 1, let_it_choose);
    case stop_reason::indefinite:
    case stop_reason::indefinite_preconditioner:
      return fmt::format(
          "the matrix is indefinite, but CG needs a positive definite or negative definite one; "
          "{}{}",
          let_it_choose, describe_attained(result));
    case stop_reason::non_finite:
      return "a value is not finite: the input contains a NaN or an infinity, or the iteration "
             "overflowed";
    default:
      return fmt::format("{} {}; try --method gmres{}", title_of(result.method),
                         result.reason == stop_reason::divergence
                             ? "diverged"
                             : fmt::format("broke down ({})", to_string(result.reason)),
                         describe_attained(result));
  }
}

}  // namespace

std::string_view title_of(solver_method method) noexcept {
  switch (method) {
    case solver_method::minres:
      return "MINRES";
    case solver_method::gmres:
      return "GMRES";
    case solver_method::bicgstab:
      return "BiCGSTAB";
    default:
      return "CG";
  }
}

std::string describe_methods(const solve_result& result) {
  std::string text(title_of(result.method));
  for (std::string_view joint = " after "; const failed_attempt& attempt : result.failed_attempts) {
    text += fmt::format("{}{}{} ({})", joint, title_of(attempt.method),
                        attempt.used_multigrid ? " with amg" : "", to_string(attempt.reason));
    joint = " and ";
  }
  return text;
}

preconditioner_kind preconditioner_of(const solve_result& result, const request& wanted) {
  if (result.used_multigrid) {
    return preconditioner_kind::amg;
  }
  return wanted.preconditioner == preconditioner_kind::none ? preconditioner_kind::none
                                                            : preconditioner_kind::jacobi;
}

std::string_view describe_end(coarsening_end end) noexcept {
  switch (end) {
    case coarsening_end::small_enough:
      return "the last level is solved directly";
    case coarsening_end::weakly_coupled:
      return "the rows of the last level are too weakly coupled to need a further one";
    case coarsening_end::stalled:
      return "a further level would be barely smaller";
    case coarsening_end::too_dense:
      return "a further level would be too dense";
    case coarsening_end::zero_diagonal:
      return "a zero on the diagonal rules out coarser levels";
    case coarsening_end::indefinite:
      return "a further level would be indefinite, so the matrix is indefinite too";
  }
  return "";
}

std::string explain_method(const solve_result& preview, const matrix_info& info) {
  if (preview.reason == stop_reason::non_finite) {
    return info.values.non_finite != 0 ? "the matrix contains a NaN or an infinity"
                                       : "the values are so large or so small that they overflow";
  }
  // The solver tests symmetry with two products, so near the limit it may judge otherwise.
  const bool has_asymmetry = info.symmetry && info.symmetry->asymmetry;
  if (!needs_symmetry(preview.method)) {
    return has_asymmetry ? "the matrix is not symmetric"
                         : "the matrix fails the solver's own test of symmetry";
  }
  const std::string_view symmetric =
      has_asymmetry ? "the matrix is close enough to symmetric" : "the matrix is symmetric";
  if (preview.method == solver_method::minres) {
    return fmt::format(
        "{}, but {} shows that it is not definite", symmetric,
        info.diagonal.has_both_signs() ? "a diagonal with both signs" : "a zero on the diagonal");
  }
  return fmt::format("{}{}", symmetric,
                     preview.used_multigrid ? "" : " and its diagonal has one sign");
}

std::string explain_preconditioner(const solve_result& preview, const matrix_info& info) {
  if (preview.used_multigrid) {
    return "the matrix is large and most of its rows sum to nearly zero, as in an elliptic problem";
  }
  if (preview.multigrid) {
    return fmt::format("multigrid was tried and would not help: {}",
                       describe_end(preview.multigrid->end));
  }
  if (info.values.non_finite != 0) {
    return "multigrid needs finite values";
  }
  return info.diagonal.has_both_signs()
             ? "multigrid does not suit a diagonal with both signs"
             : "multigrid pays off only for a large matrix in which most rows sum to nearly zero";
}

std::string describe_ending(const solve_result& result, const request& wanted,
                            const matrix_analysis& analysis,
                            const std::function<std::size_t()>& inconsistent_row) {
  if (result.converged()) {
    return result.reason == stop_reason::zero_rhs
               ? "converged: the right-hand side is zero, and so is x"
               : "converged";
  }
  return fmt::format(
      "did not converge: {}{}", describe_failure(result, wanted, analysis, inconsistent_row),
      result.returned_iteration != result.iterations
          ? fmt::format("; x is the best iterate, from iteration {}", result.returned_iteration)
          : "");
}

}  // namespace sharded::cli
