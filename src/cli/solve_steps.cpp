#include "solve_steps.hpp"

#include "machine.hpp"
#include "status.hpp"

#include <fmt/core.h>

namespace sharded::cli {

cg_options<double> cg_options_of(const request& wanted, const progress_line& progress) {
  // A block can take far less time than a terminal needs to draw a line.
  auto show = [&progress, next = wall_clock::time_point()](std::size_t iterations,
                                                           double residual) mutable {
    if (const wall_clock::time_point now = wall_clock::now(); now >= next) {
      next = now + std::chrono::milliseconds(50);
      progress.show(fmt::format("Solving: iteration {}, residual {:.2e}", iterations, residual));
    }
  };
  return {.tolerance = wanted.tolerance,
          .max_iterations = wanted.max_iterations,
          .preconditioner = wanted.preconditioner,
          .engine = make_engine(wanted.engine),
          .on_progress = show};
}

void warn_of_asymmetry(std::string_view asymmetry, const progress_line& progress) {
  progress.show("");
  complain(asymmetry, "warning: the matrix is not symmetric, so CG may not converge: ");
}

std::string verdict_on(const solve_result& result, const std::function<std::size_t()>& zero_row) {
  switch (result.cg.reason) {
    case stop_reason::converged:
      return "converged";
    case stop_reason::zero_rhs:
      return "converged: the right-hand side is zero, and so is x";
    case stop_reason::max_iterations:
      return fmt::format("did not converge: the limit of iterations was reached; {}",
                         result.symmetric ? "raise --max-iterations"
                                          : "the matrix is not symmetric, so more may not help");
    case stop_reason::stagnation:
      return "did not converge: stagnation, as rounding keeps the residual this high; raise --tol";
    case stop_reason::zero_diagonal:
      return fmt::format(
          "did not converge: the diagonal entry of row {} is zero or missing, and Jacobi divides "
          "by it",
          zero_row() + 1);
    case stop_reason::indefinite:
    case stop_reason::indefinite_preconditioner:
      return "did not converge: the matrix is indefinite or singular, and CG needs it positive "
             "definite";
    case stop_reason::non_finite:
      return "did not converge: a value is not finite; the input holds a NaN or an infinity, or "
             "the iteration overflowed";
  }
  return "did not converge";
}

}  // namespace sharded::cli
