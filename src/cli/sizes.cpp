#include "sizes.hpp"

#include <sharded/io/host_memory.hpp>

#include "usage.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace sharded::cli {
namespace {

/// Floating-point, so that counts from a file can be multiplied without overflow.
struct run_size {
  double rows;
  double cols;
  double nnz;
};

/// The host memory that one process needs at its peak. The simulator's places live there too.
double bytes_to_run(const request& wanted, run_size size, backend_kind backend) {
  const auto [rows, cols, nnz] = size;
  const auto width = static_cast<double>(wanted.columns);
  const double on_host = (12 * nnz) + (8 * rows) + (8 * width * (rows + cols));
  const double transposing = wanted.transpose ? (44 * nnz) + (16 * cols) : 0;
  const double solving = wanted.action == command::solve ? 48 * rows : 0;
  return backend == backend_kind::sim ? (2 * on_host) + transposing + solving : on_host;
}

/// What several processes need between them. Their rows have 64-bit columns until those are
/// renumbered, and they transpose on the host.
double bytes_to_share(const request& wanted, run_size size, backend_kind backend) {
  const auto [rows, cols, nnz] = size;
  const auto width = static_cast<double>(wanted.columns);
  const double copies = backend == backend_kind::sim ? 2 : 1;
  const double placing = (16 * nnz) + (copies * ((12 * nnz) + (8 * rows)));
  const double vectors = copies * 8 * width * (rows + cols);
  return std::max({placing, vectors, wanted.transpose ? 64 * nnz : 0});
}

double bytes_of_process(const request& wanted, run_size size, const memory_holder& holder) {
  double part = 1 / static_cast<double>(holder.processes);
  if (wanted.split && size.rows > 0) {
    const std::vector<std::size_t>& cuts = *wanted.split;
    const double first = holder.rank == 0 ? 0 : static_cast<double>(cuts[holder.rank - 1]);
    const double last =
        holder.rank == cuts.size() ? size.rows : static_cast<double>(cuts[holder.rank]);
    part = (last - first) / size.rows;
  }
  const double share = part * bytes_to_share(wanted, size, holder.backend);
  if (holder.rank != 0) {
    return share;
  }
  // Rank 0 holds the whole of whatever is read or written.
  const double matrix = wanted.is_generated() ? 0 : (12 * size.nnz) + (8 * size.rows);
  const double given = wanted.vector ? 8 * size.cols : 0;
  const double written = wanted.out ? 8 * size.rows * static_cast<double>(wanted.columns) : 0;
  return std::max({share + given, matrix + given, written});
}

/// Why the run cannot fit, if it cannot.
std::optional<std::string> shortage(const request& wanted, run_size size,
                                    const memory_holder& holder) {
  const auto compare = [](std::string_view who, double needed, double limit) {
    return needed > limit
               ? std::optional(fmt::format("{} needs {:.1f} GiB of memory and may use {:.1f} GiB",
                                           who, needed * 0x1p-30, limit * 0x1p-30))
               : std::nullopt;
  };
  const auto limit = static_cast<double>(host_memory_limit());
  if (holder.processes == 1) {
    return compare("the run", bytes_to_run(wanted, size, holder.backend), limit);
  }
  if (auto own = compare(fmt::format("this process, one of {},", holder.processes),
                         bytes_of_process(wanted, size, holder), limit)) {
    return own;
  }
  // With --split, the shares of the machine's other processes are not known here.
  const bool all_here = holder.on_machine == holder.processes;
  const long pages = sysconf(_SC_PHYS_PAGES);
  if (pages <= 0 || (wanted.split && !all_here)) {
    return std::nullopt;
  }
  return compare(fmt::format("this machine, with {} of the processes,", holder.on_machine),
                 bytes_to_share(wanted, size, holder.backend) *
                     static_cast<double>(holder.on_machine) / static_cast<double>(holder.processes),
                 static_cast<double>(pages) * static_cast<double>(sysconf(_SC_PAGESIZE)));
}

}  // namespace

matrix_shape checked_shape(const request& wanted, const memory_holder& holder,
                           const tile_size& tile) {
  const auto [rows, cols] = tile.shape;
  if (wanted.action == command::solve && rows != cols) {
    bad_usage("{:?} is {} x {}, which is not square; solve needs as many rows as columns",
              wanted.matrix, rows, cols);
  }
  matrix_shape shape{.rows = rows * wanted.tile, .cols = cols * wanted.tile};
  if (shape.rows > max_sparse_index || shape.cols > max_sparse_index) {
    bad_usage("--tile {} makes the matrix {} x {}, past the limit of {} rows or columns",
              wanted.tile, shape.rows, shape.cols, max_sparse_index);
  }
  if (wanted.transpose) {
    std::swap(shape.rows, shape.cols);
  }
  if (wanted.split && !wanted.split->empty() && wanted.split->back() > shape.rows) {
    bad_usage("--split: row {} is past the matrix's {} rows", wanted.split->back(), shape.rows);
  }
  const run_size size{.rows = static_cast<double>(shape.rows),
                      .cols = static_cast<double>(shape.cols),
                      .nnz = static_cast<double>(tile.nnz) * static_cast<double>(wanted.tile)};
  if (const std::optional<std::string> why = shortage(wanted, size, holder)) {
    bad_usage("{:?}{}: a {} x {} matrix of {:.0f} entries{} is too large: {}", wanted.matrix,
              tile.line ? fmt::format(", line {}", *tile.line) : "", shape.rows, shape.cols,
              size.nnz, wanted.columns > 1 ? fmt::format(" with --columns {}", wanted.columns) : "",
              *why);
  }
  return shape;
}

}  // namespace sharded::cli
