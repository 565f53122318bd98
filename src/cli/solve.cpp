#include "solve.hpp"

#include <sharded/algorithm/fill.hpp>
#include <sharded/solve/cg.hpp>
#include <sharded/sparse/rows.hpp>
#include <sharded/sparse/spmv.hpp>

#include "machine.hpp"
#include "outputs.hpp"
#include "placement.hpp"
#include "summary.hpp"
#include "symmetry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <iostream>

namespace sharded::cli {
namespace {

using wall_clock = std::chrono::steady_clock;

/// The host's copies are gone on return.
placed_operands place_system(const request& wanted, const place_group& group,
                             const progress_line& progress, solve_result& result) {
  const operands host = load_operands(wanted, group.backend(), progress);
  progress.show("Checking symmetry");
  if (const std::optional<std::string> asymmetry = find_asymmetry(host.matrix)) {
    result.symmetric = false;
    progress.show("");
    std::cerr << "sharded: warning: the matrix is not symmetric, so CG may not converge: "
              << *asymmetry << '\n';
  }
  return place_operands(wanted, group, host, progress);
}

/// --rhs, or else A times the ones that were placed in its stead.
sharded_array<double> right_hand_side(const request& wanted, const place_group& group,
                                      placed_operands& placed) {
  if (wanted.vector) {
    return std::move(placed.vector);
  }
  sharded_array<double> b = placed.matrix.make_row_partitioned();
  spmv(group, placed.matrix, placed.vector, b);
  return b;
}

cg_options<double> options_of(const request& wanted, const progress_line& progress) {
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

/// Counted from 1, as in a file.
std::ptrdiff_t first_zero_on_diagonal(const place_group& group, const sharded_csr<double>& matrix) {
  sharded_array<double> entries = matrix.make_row_partitioned();
  diagonal(group, matrix, entries);
  const std::vector<double> host = entries.to_host();
  return 1 + (std::ranges::find(host, 0.0) - host.begin());
}

std::string verdict_on(const solve_result& result, const place_group& group,
                       const sharded_csr<double>& matrix) {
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
          first_zero_on_diagonal(group, matrix));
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

}  // namespace

solve_result run_solve(const request& wanted, const place_group& group) {
  const progress_line progress;
  const cg_options<double> options = options_of(wanted, progress);
  solve_result result{.engine = options.engine.name()};
  placed_operands placed = place_system(wanted, group, progress, result);
  if (wanted.rebalance) {
    rebalance_operands(wanted, group, placed, progress);
  }
  const sharded_csr<double>& matrix = placed.matrix;
  const sharded_array<double> b = right_hand_side(wanted, group, placed);
  sharded_array<double> x = matrix.make_row_partitioned();
  fill(group, x, 0);

  progress.show("Solving");
  const wall_clock::time_point start = wall_clock::now();
  result.cg = cg(group, matrix, b, x, options);
  if (group.backend() == backend_kind::cuda) {
    result.seconds = std::chrono::duration<double>(wall_clock::now() - start).count();
  }
  result.rows = matrix.rows();
  result.nnz = matrix.nnz();
  result.cuts = matrix.boundaries();
  result.verdict = verdict_on(result, group, matrix);

  const std::vector<double> solution = x.to_host();
  group.check();
  write_outputs(wanted, group, solution, progress);
  result.digest = summarize(solution).digest;
  return result;
}

}  // namespace sharded::cli
