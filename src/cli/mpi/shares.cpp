#include "shares.hpp"

#include <sharded/io/generators.hpp>

#include "../operands.hpp"
#include "../placement.hpp"
#include "generated_rows.hpp"
#include "world.hpp"

#include <utility>

namespace sharded::cli {
namespace {

void transpose_share(const process& self, host_share& host, const std::vector<std::size_t>& cuts,
                     const progress_line& progress) {
  progress.show("Transposing");
  host.rows = transpose(self.comm, host.rows, cuts);
}

host_share generate_share(const process& self, const memory_holder& holder,
                          const progress_line& progress) {
  const request& wanted = self.wanted;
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
    transpose_share(self, host, cuts, progress);
  }
  return host;
}

host_share read_share(const process& self, const memory_holder& holder,
                      const progress_line& progress) {
  const request& wanted = self.wanted;
  const std::vector<std::size_t> none;
  const std::vector<std::size_t>& cuts = wanted.split ? *wanted.split : none;
  operands whole = world::on_root([&] { return load_given(wanted, holder, progress); });
  progress.show("Dealing out the rows");
  host_share host{.rows = scatter_rows(self.comm, whole.matrix, wanted.transpose ? none : cuts),
                  .vector = std::move(whole.vector)};
  whole = {};
  if (wanted.transpose) {
    transpose_share(self, host, cuts, progress);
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

}  // namespace

host_share load_share(const process& self, const progress_line& progress) {
  const memory_holder holder{.backend = self.group.backend(),
                             .rank = world::rank(),
                             .processes = world::size(),
                             .on_machine = world::size_on_machine()};
  return self.wanted.is_generated() ? generate_share(self, holder, progress)
                                    : read_share(self, holder, progress);
}

placed_share place_share(const process& self, host_share host, const progress_line& progress) {
  progress.show("Copying to the places");
  distributed_csr<double> matrix(self.group, self.comm, std::exchange(host.rows, {}));
  distributed_vector<double> vector =
      place_vector(self.wanted, matrix, std::exchange(host.vector, {}));
  const bool rebalanced =
      self.wanted.rebalance &&
      rebalance(self.group, matrix, rebalance_options_of(self.wanted, progress)).changed();
  return {.matrix = std::move(matrix), .vector = std::move(vector), .rebalanced = rebalanced};
}

}  // namespace sharded::cli
