#include <sharded/algorithm/fill.hpp>

#include "cli/solve_steps.hpp"
#include "commands.hpp"
#include "joint_symmetry.hpp"
#include "results.hpp"
#include "shares.hpp"
#include "world.hpp"

#include <algorithm>
#include <utility>

namespace sharded::cli {
namespace {

placed_share place_joint_system(const process& self, const progress_line& progress,
                                solve_result& result) {
  host_share host = load_share(self, progress);
  progress.show("Checking symmetry");
  if (const std::optional<std::string> asymmetry = find_asymmetry(self.comm, host.rows)) {
    result.symmetric = false;
    world::on_root([&] { warn_of_asymmetry(*asymmetry, progress); });
  }
  return place_share(self, std::move(host), progress);
}

/// --rhs, or else A times the ones that were placed in its stead.
distributed_vector<double> joint_right_hand_side(const process& self, placed_share& placed) {
  distributed_vector<double> given = std::move(placed.vector);
  if (self.wanted.vector) {
    return given;
  }
  distributed_vector<double> b =
      world::together([&] { return placed.matrix.make_row_partitioned(); });
  spmv(self.group, placed.matrix, given, b);
  return b;
}

std::size_t first_joint_zero(const place_group& group, const distributed_csr<double>& matrix) {
  return world::least(world::together([&] {
    distributed_vector<double> entries = matrix.make_row_partitioned();
    diagonal(group, matrix, entries);
    const std::vector<double> host = entries.local().to_host();
    const auto zero = std::ranges::find(host, 0.0);
    return zero == host.end() ? matrix.rows()
                              : matrix.row_offset() + static_cast<std::size_t>(zero - host.begin());
  }));
}

}  // namespace

solve_result run_solve(const process& self) {
  const place_group& group = self.group;
  const progress_line progress(world::rank());
  const cg_options<double> options = cg_options_of(self.wanted, progress);
  solve_result result{.engine = options.engine.name()};
  placed_share placed = place_joint_system(self, progress, result);
  const distributed_csr<double>& matrix = placed.matrix;
  const distributed_vector<double> b = joint_right_hand_side(self, placed);
  distributed_vector<double> x = world::together([&] {
    distributed_vector<double> zeros = matrix.make_row_partitioned();
    sharded_array<double> own = zeros.local();
    fill(group, own, 0);
    return zeros;
  });

  progress.show("Solving");
  const bool on_gpus = world::on_all(group.backend() == backend_kind::cuda);
  const wall_clock::time_point start = wall_clock::now();
  result.cg = cg(group, matrix, b, x, options);
  if (on_gpus) {
    result.seconds = std::chrono::duration<double>(wall_clock::now() - start).count();
  }
  result.rows = matrix.rows();
  result.nnz = matrix.nnz();
  result.cuts = matrix.boundaries();
  result.verdict = verdict_on(result, [&] { return first_joint_zero(group, matrix); });
  result.digest = deliver(self, x, progress).digest;
  result.processes = gather_records(self, placed);
  return result;
}

}  // namespace sharded::cli
