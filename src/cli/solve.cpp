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

#include <algorithm>
#include <chrono>

namespace sharded::cli {
namespace {

/// The host's copies are gone on return.
placed_operands place_system(const request& wanted, const place_group& group,
                             const progress_line& progress, solve_result& result) {
  const operands host = load_operands(wanted, group.backend(), progress);
  progress.show("Checking symmetry");
  if (const std::optional<std::string> asymmetry = find_asymmetry(host.matrix)) {
    result.symmetric = false;
    warn_of_asymmetry(*asymmetry, progress);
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

std::size_t first_zero_on_diagonal(const place_group& group, const sharded_csr<double>& matrix) {
  sharded_array<double> entries = matrix.make_row_partitioned();
  diagonal(group, matrix, entries);
  const std::vector<double> host = entries.to_host();
  return static_cast<std::size_t>(std::ranges::find(host, 0.0) - host.begin());
}

}  // namespace

solve_result run_solve(const request& wanted, const place_group& group) {
  const progress_line progress;
  const cg_options<double> options = cg_options_of(wanted, progress);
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
  result.verdict = verdict_on(result, [&] { return first_zero_on_diagonal(group, matrix); });

  const std::vector<double> solution = x.to_host();
  group.check();
  write_outputs(wanted, group, solution, progress);
  result.digest = summarize(solution).digest;
  return result;
}

}  // namespace sharded::cli
