#include <sharded/io/generators.hpp>
#include <sharded/mpi.hpp>

#include "../operands.hpp"
#include "../placement.hpp"
#include "../symmetry.hpp"
#include "../world.hpp"
#include "generated_rows.hpp"
#include "joint_symmetry.hpp"

#include <numeric>
#include <utility>

namespace sharded::cli {
namespace {

struct host_share {
  row_block<double> rows;      ///< Tiled, transposed and split as the flags ask.
  std::vector<double> vector;  ///< All of --x or --rhs on rank 0, and empty elsewhere.
};

void transpose_share(const mpi_communicator& comm, host_share& host,
                     const std::vector<std::size_t>& cuts, const progress_line& progress) {
  progress.show("Transposing");
  host.rows = transpose(comm, host.rows, cuts);
}

host_share generate_share(const request& wanted, const mpi_communicator& comm,
                          const memory_holder& holder, const progress_line& progress) {
  const matrix_shape shape = world::together([&] {
    return checked_shape(wanted, holder,
                         {generated_shape(wanted.matrix), generated_nnz_bound(wanted.matrix)});
  });
  host_share host;
  if (wanted.vector) {
    host.vector = world::on_root([&] { return read_given_vector(wanted, shape.cols, progress); });
  }
  progress.show("Generating the matrix");
  const std::vector<std::size_t> cuts = wanted.split ? *wanted.split : balanced_cuts(wanted);
  host.rows = world::together([&] {
    return generate_rows(wanted, holder.rank == 0 ? 0 : cuts[holder.rank - 1],
                         holder.rank == cuts.size() ? shape.rows : cuts[holder.rank]);
  });
  if (wanted.transpose) {
    // Every generator is square, and has its dense columns where it has its dense rows.
    transpose_share(comm, host, cuts, progress);
  }
  return host;
}

host_share read_share(const request& wanted, const mpi_communicator& comm,
                      const memory_holder& holder, const progress_line& progress) {
  const std::vector<std::size_t> none;
  const std::vector<std::size_t>& cuts = wanted.split ? *wanted.split : none;
  operands whole = world::on_root([&] { return load_given(wanted, holder, progress); });
  progress.show("Dealing out the rows");
  host_share host{.rows = scatter_rows(comm, whole.matrix, wanted.transpose ? none : cuts),
                  .vector = std::move(whole.vector)};
  whole = {};
  if (wanted.transpose) {
    transpose_share(comm, host, cuts, progress);
  }
  return host;
}

distributed_vector<double> place_vector(const request& wanted,
                                        const distributed_csr<double>& matrix,
                                        const std::vector<double>& given) {
  distributed_vector<double> x = world::together([&] { return matrix.make_column_partitioned(); });
  if (wanted.vector) {
    x.scatter_from_host(given);
  }
  return world::together([&] {
    if (!wanted.vector) {
      x.local().copy_from_host(default_x(wanted.action, x.global_offset(), x.local().size()));
    }
    if (wanted.columns == 1) {
      return std::move(x);
    }
    distributed_vector<double> block = matrix.make_column_partitioned(wanted.columns);
    block.local().copy_from_host(widened(x.local().to_host(), wanted.columns));
    return block;
  });
}

matrix_findings inspect(const mpi_communicator& comm, const row_block<double>& rows) {
  const std::vector<std::size_t> counts = world::all_gather(rows.rows());
  const std::size_t first_row = std::reduce(counts.begin(), counts.begin() + comm.rank());
  const std::size_t zero = world::least(find_zero_diagonal(rows, first_row).value_or(rows.cols));
  return {.asymmetry = find_asymmetry(comm, rows),
          .rows_sum_to_zero = world::on_all(rows_sum_to_zero(rows)),
          .zero_diagonal = zero != rows.cols ? std::optional(zero) : std::nullopt};
}

}  // namespace

placed_operands place_share(const request& wanted, const place_group& group,
                            const progress_line& progress) {
  const mpi_communicator comm(group, MPI_COMM_WORLD);
  const memory_holder holder{.backend = group.backend(),
                             .rank = world::rank(),
                             .processes = world::size(),
                             .on_machine = world::local_size()};
  host_share host = wanted.is_generated() ? generate_share(wanted, comm, holder, progress)
                                          : read_share(wanted, comm, holder, progress);
  matrix_findings findings;
  if (wanted.action == command::solve) {
    progress.show("Checking symmetry");
    findings = inspect(comm, host.rows);
  }
  progress.show("Copying to the places");
  distributed_csr<double> matrix(group, comm, std::exchange(host.rows, {}));
  distributed_vector<double> vector = place_vector(wanted, matrix, std::exchange(host.vector, {}));
  const bool rebalanced =
      wanted.rebalance &&
      rebalance(group, matrix, rebalance_options_of(wanted, progress)).changed();
  return {.matrix = std::move(matrix),
          .vector = std::move(vector),
          .findings = std::move(findings),
          .rebalanced = rebalanced};
}

}  // namespace sharded::cli
