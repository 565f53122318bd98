// Divides the operands among several processes. Each generates its own rows, so that none holds a
// whole generated matrix, and rank 0 reads files and scatters them.

#include <sharded/io/generators.hpp>
#include <sharded/mpi.hpp>

#include "../operands.hpp"
#include "../world.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace sharded::cli {
namespace {

/// The offsets of rows `[first, last)`, which are generated a few at a time and dropped.
std::vector<std::uint64_t> count_entries(const std::string& name, std::size_t first,
                                         std::size_t last) {
  constexpr std::size_t batch = 512;
  std::vector<std::uint64_t> offsets{0};
  offsets.reserve(last - first + 1);
  for (std::size_t row = first; row < last; row += batch) {
    const host_csr<double> rows = generate_matrix<double>(name, row, std::min(row + batch, last));
    const std::uint64_t before = offsets.back();
    for (std::size_t i = 1; i <= rows.rows; ++i) {
      offsets.push_back(before + static_cast<std::uint64_t>(rows.offsets[i]));
    }
  }
  return offsets;
}

/// The first row of each rank but the first, for equal nonzeros. Collective.
std::vector<std::size_t> balanced_cuts(const request& wanted) {
  // Each rank counts the entries of an equal part of one tile, and finds the cuts that fall in it.
  const std::size_t ranks = world::size();
  const std::size_t order = generated_shape(wanted.matrix).rows;
  const std::size_t first = order * world::rank() / ranks;
  const std::size_t last = order * (world::rank() + 1) / ranks;
  const std::vector<std::uint64_t> offsets =
      world::together([&] { return count_entries(wanted.matrix, first, last); });
  const std::vector<std::size_t> starts = world::offsets(offsets.back());
  const std::uint64_t before = starts[world::rank()];
  const std::uint64_t total = starts.back();

  std::vector<std::uint64_t> cuts;
  for (std::size_t rank = 1; rank < ranks; ++rank) {
    const std::size_t tiles_before = rank * wanted.tile / ranks;
    const std::uint64_t entry = total * (rank * wanted.tile % ranks) / ranks;
    const auto found = std::ranges::lower_bound(offsets, entry - std::min(entry, before));
    const std::size_t row =
        found == offsets.end() ? order : first + static_cast<std::size_t>(found - offsets.begin());
    cuts.push_back((tiles_before * order) + row);
  }
  MPI_Allreduce(MPI_IN_PLACE, cuts.data(), static_cast<int>(cuts.size()), MPI_UINT64_T, MPI_MIN,
                MPI_COMM_WORLD);
  return {cuts.begin(), cuts.end()};
}

void append_rows(row_block<double>& block, const host_csr<double>& rows, std::size_t first_column) {
  const std::int64_t before = block.offsets.back();
  for (std::size_t i = 1; i <= rows.rows; ++i) {
    block.offsets.push_back(before + rows.offsets[i]);
  }
  for (const std::int32_t column : rows.colinds) {
    block.colinds.push_back(static_cast<std::int64_t>(first_column) + column);
  }
  block.values.insert(block.values.end(), rows.values.begin(), rows.values.end());
}

/// Rows `[first, last)` of the generator's matrix, repeated as --tile asks.
row_block<double> generate_rows(const request& wanted, std::size_t first, std::size_t last) {
  if (wanted.tile == 1) {
    return to_row_block(generate_matrix<double>(wanted.matrix, first, last));
  }
  const std::size_t order = generated_shape(wanted.matrix).rows;
  row_block<double> block{.cols = order * wanted.tile};
  if (first == last) {
    return block;
  }
  // The rows are the end of one tile, some whole tiles, and the start of another.
  const std::size_t start = first - (first % order);
  const std::size_t head_end = std::min(last, start + order);
  const std::size_t whole_tiles = (last - head_end) / order;
  const auto part = [&](std::size_t from, std::size_t to) {
    return generate_matrix<double>(wanted.matrix, from, to);
  };
  const host_csr<double> head = part(first - start, head_end - start);
  const host_csr<double> whole = part(0, whole_tiles > 0 ? order : 0);
  const host_csr<double> tail = part(0, (last - head_end) % order);
  const std::size_t nnz = head.nnz() + (whole_tiles * whole.nnz()) + tail.nnz();
  block.offsets.reserve(last - first + 1);
  block.colinds.reserve(nnz);
  block.values.reserve(nnz);
  append_rows(block, head, start);
  for (std::size_t tile = 0; tile < whole_tiles; ++tile) {
    append_rows(block, whole, head_end + (tile * order));
  }
  append_rows(block, tail, head_end + (whole_tiles * order));
  return block;
}

struct host_block {
  row_block<double> rows;  ///< Tiled, transposed and split as the flags ask.
  host_vectors vectors;    ///< All of --x or --rhs on rank 0, and none elsewhere.
};

void transpose_block(const mpi_communicator& comm, host_block& host,
                     const std::vector<std::size_t>& cuts, const progress_line& progress) {
  progress.show("Transposing");
  host.rows = transpose(comm, host.rows, cuts);
}

host_block generate_block(const request& wanted, const mpi_communicator& comm, backend_kind backend,
                          const progress_line& progress) {
  const matrix_shape shape = world::together([&] {
    return checked_shape(wanted, backend,
                         {generated_shape(wanted.matrix), generated_nnz_bound(wanted.matrix)});
  });
  host_block host;
  if (wanted.vector) {
    host.vectors = world::on_root([&] {
      return read_given_vectors(wanted, wanted.vector_flag(), *wanted.vector, shape.cols, progress);
    });
  }
  progress.show("Generating the matrix");
  const std::vector<std::size_t> cuts = wanted.split ? *wanted.split : balanced_cuts(wanted);
  host.rows = world::together([&] {
    return generate_rows(wanted, world::rank() == 0 ? 0 : cuts[world::rank() - 1],
                         world::rank() == cuts.size() ? shape.rows : cuts[world::rank()]);
  });
  if (wanted.transpose) {
    // Every generator is square, and has its dense columns where it has its dense rows.
    transpose_block(comm, host, cuts, progress);
  }
  return host;
}

host_block read_block(const request& wanted, const mpi_communicator& comm, backend_kind backend,
                      const progress_line& progress) {
  const std::vector<std::size_t> none;
  const std::vector<std::size_t>& cuts = wanted.split ? *wanted.split : none;
  host_operands whole = world::on_root([&] { return load_operands(wanted, backend, progress); });
  progress.show("Sending the rows to the other processes");
  host_block host{.rows = scatter_rows(comm, whole.matrix, wanted.transpose ? none : cuts),
                  .vectors = std::move(whole.vectors)};
  whole = {};
  if (wanted.transpose) {
    transpose_block(comm, host, cuts, progress);
  }
  return host;
}

/// The entries whose mirror images lie in that part of another rank's rows.
row_block<double> mirrored_entries(const row_block<double>& rows,
                                   std::span<const std::size_t> starts, std::size_t part) {
  const index_range own{.first = starts[world::rank()], .last = starts[world::rank() + 1]};
  const auto is_wanted = [&](std::size_t column) {
    if (own.holds(column)) {
      return false;
    }
    const auto owner = std::ranges::upper_bound(starts, column) - starts.begin() - 1;
    return part_of_rank(starts, static_cast<std::size_t>(owner), part).holds(column);
  };
  row_block<double> kept{.cols = rows.cols};
  kept.offsets.reserve(rows.offsets.size());
  for (std::size_t row = 0, k = 0; row < rows.rows(); ++row) {
    for (; std::cmp_less(k, rows.offsets[row + 1]); ++k) {
      if (is_wanted(static_cast<std::size_t>(rows.colinds[k]))) {
        kept.colinds.push_back(rows.colinds[k]);
        kept.values.push_back(rows.values[k]);
      }
    }
    kept.offsets.push_back(static_cast<std::int64_t>(kept.nnz()));
  }
  return kept;
}

/// `given` is all of --x or --rhs on rank 0.
distributed_vector<double> place_vector(const request& wanted,
                                        const distributed_csr<double>& matrix,
                                        const std::vector<double>& given) {
  distributed_vector<double> x = world::together([&] { return matrix.make_column_partitioned(); });
  if (wanted.vector) {
    x.scatter_from_host(given);
    if (wanted.columns == 1) {
      return x;
    }
  }
  return world::together([&] {
    const std::vector<double> own =
        vector_rows(wanted, wanted.vector ? x.local().to_host() : std::vector<double>(),
                    x.global_offset(), x.local().size());
    if (wanted.columns > 1) {
      x = matrix.make_column_partitioned(wanted.columns);
    }
    x.local().copy_from_host(own);
    return std::move(x);
  });
}

}  // namespace

placed_operands place_distributed(const request& wanted, const place_group& group,
                                  const progress_line& progress) {
  const mpi_communicator comm(group, MPI_COMM_WORLD, {.transport = wanted.transport});
  host_block host = wanted.is_generated() ? generate_block(wanted, comm, group.backend(), progress)
                                          : read_block(wanted, comm, group.backend(), progress);
  matrix_analysis analysis;
  if (wanted.action == command::solve) {
    progress.show("Checking symmetry");
    analysis = analyze(host.rows, [&](std::span<const std::size_t> starts, std::size_t part) {
      return transpose(comm,
                       world::together([&] { return mirrored_entries(host.rows, starts, part); }),
                       {starts.begin() + 1, starts.end() - 1});
    });
  }
  progress.show("Copying to the places");
  distributed_csr<double> matrix(group, comm, std::exchange(host.rows, {}));
  distributed_vector<double> vector = place_vector(wanted, matrix, take_first(host.vectors));
  const bool rebalanced =
      wanted.rebalance &&
      rebalance(group, matrix, rebalance_options_of(wanted, progress)).changed();
  return {.matrix = std::move(matrix),
          .vector = std::move(vector),
          .later_columns = std::move(host.vectors),
          .analysis = std::move(analysis),
          .rebalanced = rebalanced,
          .transport = comm.transport()};
}

}  // namespace sharded::cli
