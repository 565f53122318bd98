#include "solve.hpp"

#include <sharded/algorithm/fill.hpp>
#include <sharded/solve/cg.hpp>
#include <sharded/sparse/rows.hpp>
#include <sharded/sparse/spmv.hpp>

#include "outputs.hpp"
#include "placement.hpp"
#include "solve_steps.hpp"
#include "summary.hpp"
#include "symmetry.hpp"

#include <chrono>

namespace sharded::cli {
namespace {

/// The host's copies are gone on return.
placed_operands place_system(const request& wanted, const place_group& group,
                             const progress_line& progress, solve_record& result,
                             std::optional<std::size_t>& zero_diagonal) {
  const operands host = load_operands(wanted, group.backend(), progress);
  progress.show("Checking symmetry");
  if (const std::optional<std::string> asymmetry = find_asymmetry(host.matrix)) {
    result.symmetric = false;
    warn_of_asymmetry(*asymmetry, progress);
  }
  if (!wanted.vector && host.matrix.rows != 0 && rows_sum_to_zero(host.matrix)) {
    warn_of_zero_rhs(progress);
  }
  zero_diagonal = find_zero_diagonal(host.matrix, 0);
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

std::size_t first_unmet_row(const place_group& group, const sharded_csr<double>& matrix,
                            const sharded_array<double>& b) {
  sharded_array<double> entries = matrix.make_row_partitioned();
  diagonal(group, matrix, entries);
  return find_unmet_row(entries.to_host(), b.to_host());
}

}  // namespace

solve_record run_solve(const request& wanted, const place_group& group) {
  const progress_line progress;
  const cg_options<double> options = cg_options_of(wanted, progress);
  solve_record result{.engine = options.engine.name()};
  std::optional<std::size_t> zero_diagonal;
  placed_operands placed = place_system(wanted, group, progress, result, zero_diagonal);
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
  result.verdict =
      verdict_on(result, zero_diagonal, [&] { return first_unmet_row(group, matrix, b); });

  const std::vector<double> solution = x.to_host();
  group.check();
  if (!wanted.vector) {
    result.error = error_from_ones(solution);
  }
  write_outputs(outputs_after(wanted, result.cg), group, solution, progress);
  result.digest = summarize(solution).digest;
  return result;
}

}  // namespace sharded::cli
