#include <sharded/algorithm/fill.hpp>

#include "../solve_steps.hpp"
#include "../symmetry.hpp"
#include "commands.hpp"
#include "joint_symmetry.hpp"
#include "results.hpp"
#include "shares.hpp"
#include "world.hpp"

#include <cstdint>
#include <utility>

namespace sharded::cli {
namespace {

placed_share place_joint_system(const process& self, const progress_line& progress,
                                solve_record& result, std::optional<std::size_t>& zero_diagonal) {
  host_share host = load_share(self, progress);
  progress.show("Checking symmetry");
  if (const std::optional<std::string> asymmetry = find_asymmetry(self.comm, host.rows)) {
    result.symmetric = false;
    world::on_root([&] { warn_of_asymmetry(*asymmetry, progress); });
  }
  if (!self.wanted.vector && host.rows.cols != 0 && world::on_all(rows_sum_to_zero(host.rows))) {
    world::on_root([&] { warn_of_zero_rhs(progress); });
  }
  const std::uint64_t own_rows = host.rows.rows();
  std::uint64_t end = 0;
  MPI_Scan(&own_rows, &end, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  if (const std::size_t first =
          world::least(find_zero_diagonal(host.rows, end - own_rows).value_or(host.rows.cols));
      first != host.rows.cols) {
    zero_diagonal = first;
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

std::size_t first_joint_unmet_row(const place_group& group, const distributed_csr<double>& matrix,
                                  const distributed_vector<double>& b) {
  return world::least(world::together([&] {
    distributed_vector<double> entries = matrix.make_row_partitioned();
    diagonal(group, matrix, entries);
    const std::size_t row = find_unmet_row(entries.local().to_host(), b.local().to_host());
    return row == matrix.local_rows() ? matrix.rows() : matrix.row_offset() + row;
  }));
}

}  // namespace

solve_record run_solve(const process& self) {
  const place_group& group = self.group;
  const progress_line progress(world::rank());
  const cg_options<double> options = cg_options_of(self.wanted, progress);
  solve_record result{.engine = options.engine.name()};
  std::optional<std::size_t> zero_diagonal;
  placed_share placed = place_joint_system(self, progress, result, zero_diagonal);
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
  result.verdict =
      verdict_on(result, zero_diagonal, [&] { return first_joint_unmet_row(group, matrix, b); });
  if (!self.wanted.vector) {
    const double own = world::together([&] { return error_from_ones(x.local().to_host()); });
    MPI_Allreduce(&own, &result.error.emplace(), 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  const request outputs = outputs_after(self.wanted, result.cg);
  result.digest = deliver({outputs, group, self.comm, self.local_rank}, x, progress).digest;
  result.processes = gather_records(self, placed);
  return result;
}

}  // namespace sharded::cli
