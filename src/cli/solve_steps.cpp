#include "solve_steps.hpp"

#include "machine.hpp"
#include "status.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace sharded::cli {
namespace {

std::string describe_stagnation(const solve_result& result) {
  const bool turned_away = result.history.back() > 10 * std::ranges::min(result.history);
  // Twice the attained one, rounded to a digit, is safely above it.
  const double reachable = 2 * result.attained_tolerance;
  return fmt::format(
      "did not converge: the tolerance cannot be reached, {}{}",
      turned_away
          ? "as the residual turned away: the matrix may be singular, with b outside its range"
          : "because of rounding, or of a singular matrix with b outside its range",
      reachable < 1 ? fmt::format("; this x meets --tol {:.0e}", reachable) : "");
}

std::string describe_ending(const solve_record& result, std::optional<std::size_t> zero_diagonal,
                            const std::function<std::size_t()>& unmet_row) {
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
      return describe_stagnation(result.cg);
    case stop_reason::zero_diagonal:
      if (!zero_diagonal) {
        return fmt::format(
            "did not converge: row {} is zero and its b is not, so there is no solution",
            unmet_row() + 1);
      }
      return fmt::format(
          "did not converge: the diagonal entry of row {} is zero or missing, and Jacobi divides "
          "by it",
          *zero_diagonal + 1);
    case stop_reason::indefinite:
    case stop_reason::indefinite_preconditioner:
      return "did not converge: the matrix is indefinite, and CG needs it positive definite or "
             "negative definite";
    case stop_reason::non_finite:
      return "did not converge: a value is not finite; the input holds a NaN or an infinity, or "
             "the iteration overflowed";
  }
  return "did not converge";
}

}  // namespace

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
          .on_progress = show,
          .absolute_tolerance = wanted.absolute_tolerance,
          .norm = wanted.norm};
}

void warn_of_asymmetry(std::string_view asymmetry, const progress_line& progress) {
  progress.show("");
  complain(asymmetry, "warning: the matrix is not symmetric, so CG may not converge: ");
}

void warn_of_zero_rhs(const progress_line& progress) {
  progress.show("");
  complain(
      "every row sums to zero, so the matrix is singular and the default b, A times ones, is zero; "
      "give a b with --rhs",
      "warning: ");
}

std::size_t find_unmet_row(std::span<const double> diagonal, std::span<const double> b) {
  std::size_t row = 0;
  while (row < b.size() && (diagonal[row] != 0 || b[row] == 0)) {
    ++row;
  }
  return row;
}

double error_from_ones(std::span<const double> x) {
  double error = 0;
  for (const double value : x) {
    error = std::isnan(value) ? std::numeric_limits<double>::infinity()
                              : std::max(error, std::abs(value - 1));
  }
  return error;
}

std::string verdict_on(const solve_record& result, std::optional<std::size_t> zero_diagonal,
                       const std::function<std::size_t()>& unmet_row) {
  const std::string ending = describe_ending(result, zero_diagonal, unmet_row);
  return result.cg.returned_iteration == result.cg.iterations
             ? ending
             : fmt::format("{}; x is the best one seen, that of iteration {}", ending,
                           result.cg.returned_iteration);
}

request outputs_after(request wanted, const solve_result& result) {
  if (!result.converged() && result.iterations == 0) {
    wanted.out.reset();
  }
  return wanted;
}

}  // namespace sharded::cli
