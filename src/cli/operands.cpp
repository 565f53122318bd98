// Checks that a run fits in memory, reads or generates its operands, and copies them to the places.

#include "operands.hpp"

#include <sharded/core/host_memory.hpp>
#include <sharded/io/generators.hpp>
#include <sharded/io/matrix_market.hpp>
#include <sharded/sparse/transpose.hpp>

#include "input/files.hpp"
#include "machine.hpp"
#include "world.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

namespace sharded::cli {
namespace {

/// Floating-point, so that counts from a file can be multiplied without overflow.
struct run_size {
  double rows;
  double cols;
  double nnz;
};

/// The host memory that one process needs at its peak. Without a GPU, its places live there too.
double bytes_in_one_process(const request& wanted, run_size size, backend_kind backend) {
  const auto [rows, cols, nnz] = size;
  const auto width = static_cast<double>(wanted.columns);
  const double on_host = (12 * nnz) + (8 * rows) + (8 * width * (rows + cols));
  const double transposing = wanted.transpose ? (44 * nnz) + (16 * cols) : 0;
  const double solving = wanted.action != command::spmv && rows == cols ? 48 * rows : 0;
  return backend != backend_kind::cuda ? (2 * on_host) + transposing + solving : on_host;
}

/// What several processes need between them. Their rows have 64-bit columns until those are
/// renumbered, and they transpose on the host.
double bytes_in_all_processes(const request& wanted, run_size size, backend_kind backend) {
  const auto [rows, cols, nnz] = size;
  const auto width = static_cast<double>(wanted.columns);
  const double copies = backend != backend_kind::cuda ? 2 : 1;
  const double placing = (16 * nnz) + (copies * ((12 * nnz) + (8 * rows)));
  const double vectors = copies * 8 * width * (rows + cols);
  return std::max({placing, vectors, wanted.transpose ? 64 * nnz : 0});
}

double bytes_of_process(const request& wanted, run_size size, backend_kind backend) {
  double part = 1 / static_cast<double>(world::size());
  if (wanted.split && size.rows > 0) {
    const std::vector<std::size_t>& cuts = *wanted.split;
    const double first = world::rank() == 0 ? 0 : static_cast<double>(cuts[world::rank() - 1]);
    const double last =
        world::rank() == cuts.size() ? size.rows : static_cast<double>(cuts[world::rank()]);
    part = (last - first) / size.rows;
  }
  const double share = part * bytes_in_all_processes(wanted, size, backend);
  if (world::rank() != 0) {
    return share;
  }
  // Rank 0 holds the whole of whatever is read or written.
  const double matrix = wanted.is_generated() ? 0 : (12 * size.nnz) + (8 * size.rows);
  const double given = wanted.vector ? 8 * size.cols : 0;
  const double written = wanted.out ? 8 * size.rows * static_cast<double>(wanted.columns) : 0;
  return std::max({share + given, matrix + given, written});
}

/// Why the run cannot fit, if it cannot.
std::optional<std::string> memory_shortage(const request& wanted, run_size size,
                                           backend_kind backend) {
  const auto compare = [](std::string_view who, double needed, double limit) {
    return needed > limit
               ? std::optional(fmt::format("{} needs {:.1f} GiB of memory and may use {:.1f} GiB",
                                           who, needed * 0x1p-30, limit * 0x1p-30))
               : std::nullopt;
  };
  const auto limit = static_cast<double>(host_memory_limit());
  if (world::size() == 1 || wanted.action == command::info) {
    return compare("the run", bytes_in_one_process(wanted, size, backend), limit);
  }
  if (auto own = compare(fmt::format("this process, one of {},", world::size()),
                         bytes_of_process(wanted, size, backend), limit)) {
    return own;
  }
  // With --split, the shares of the machine's other processes are not known here.
  const bool all_here = world::local_size() == world::size();
  const long pages = sysconf(_SC_PHYS_PAGES);
  if (pages <= 0 || (wanted.split && !all_here)) {
    return std::nullopt;
  }
  return compare(fmt::format("this machine, with {} of the processes,", world::local_size()),
                 bytes_in_all_processes(wanted, size, backend) *
                     static_cast<double>(world::local_size()) / static_cast<double>(world::size()),
                 static_cast<double>(pages) * static_cast<double>(sysconf(_SC_PAGESIZE)));
}

void show_reading(const progress_line& progress, std::string_view what, std::size_t done,
                  std::size_t all) {
  progress.show(fmt::format("Reading {}: {}%", what, 100 * done / all));
}

/// Refuses a file of vectors that do not fit the matrix.
struct vector_check {
  std::string_view flag;
  std::string_view path;
  std::size_t length;
  bool is_solve;

  void count(std::size_t found, std::string_view or_more = "") const {
    if (found != length) {
      bad_usage("{}: {:?} holds {}{} values and the matrix has {} {}; give one for each", flag,
                path, found, or_more, length, is_solve ? "rows" : "columns");
    }
  }

  void shape(matrix_shape declared) const {
    const auto [rows, cols] = declared;
    if (!is_solve || rows == 1 || cols == 1) {
      count(rows == length && is_solve && cols != 0 ? rows : rows * cols);
    } else if ((rows != length && cols != length) || rows == 0 || cols == 0) {
      bad_usage(
          "{}: {:?} is {} x {} and the matrix has {} rows; give each vector a column of that "
          "length",
          flag, path, rows, cols, length);
    }
  }
};

host_csr<double> load_matrix(const request& wanted, const read_options& options,
                             const progress_line& progress) {
  const std::string& name = wanted.matrix;
  if (wanted.is_generated()) {
    options.on_size({.shape = generated_shape(name), .entries = generated_nnz_bound(name)});
    progress.show("Generating the matrix");
    return generate_matrix<double>(name);
  }
  progress.show("Reading the matrix");
  return read_matrix_file(name, options);
}

/// In a single process, which holds every row and so has no mirror images to fetch.
placed_operands place_whole(const request& wanted, const place_group& group,
                            const progress_line& progress) {
  host_operands host = load_operands(wanted, group.backend(), progress);
  const std::vector<double> first = vector_rows(
      wanted, take_first(host.vectors), 0, wanted.transpose ? host.matrix.rows : host.matrix.cols);
  matrix_analysis analysis;
  if (wanted.action == command::solve) {
    progress.show("Checking symmetry");
    analysis = analyze(
        host.matrix, [](std::span<const std::size_t>, std::size_t) { return host_csr<double>(); });
  }
  progress.show("Copying to the places");
  const csr_options split{.boundaries = wanted.split.value_or(std::vector<std::size_t>())};
  placed_operands placed{
      .matrix = wanted.transpose ? transpose(group, sharded_csr<double>(group, host.matrix), split)
                                 : sharded_csr<double>(group, host.matrix, split),
      .vector = sharded_array<double>::allocate_contiguous(group, first.size()),
      .later_columns = std::move(host.vectors),
      .analysis = std::move(analysis)};
  placed.vector.copy_from_host(first);
  return placed;
}

}  // namespace

matrix_shape checked_shape(const request& wanted, backend_kind backend, const tile_size& tile) {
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
  if (const std::optional<std::string> why = memory_shortage(wanted, size, backend)) {
    bad_usage("{:?}{}: a {} x {} matrix of {:.0f} entries{} is too large: {}", wanted.matrix,
              tile.line ? fmt::format(", line {}", *tile.line) : "", shape.rows, shape.cols,
              size.nnz, wanted.columns > 1 ? fmt::format(" with --columns {}", wanted.columns) : "",
              *why);
  }
  return shape;
}

host_vectors read_given_vectors(const request& wanted, std::string_view flag,
                                const std::string& path, std::size_t length,
                                const progress_line& progress) {
  const bool is_solve = wanted.action == command::solve;
  const vector_check check{flag, path, length, is_solve};
  const std::string_view name = flag == "--near-null-space" ? "the modes" : "x";
  read_options options{.expected_length = length};
  options.on_size = [&](const declared_size& size) { check.shape(size.shape); };
  options.on_progress = [&](std::size_t done, std::size_t declared) {
    if (declared == 0 && done > length) {
      check.count(done, " or more");
    }
    show_reading(progress, flag == "--rhs" ? "b" : name, done, declared != 0 ? declared : length);
  };
  vector_role role = is_solve ? vector_role::block : vector_role::single;
  if (flag == "--rhs") {
    std::error_code not_a_file;
    role = std::filesystem::equivalent(path, wanted.matrix, not_a_file)
               ? vector_role::beside_the_matrix
               : vector_role::right_hand_sides;
  }
  host_vectors vectors = read_vector_file(path, role, options);
  check.shape({.rows = vectors.front().size(), .cols = vectors.size()});
  check.count(vectors.front().size());
  return vectors;
}

std::vector<double> take_first(host_vectors& vectors) {
  std::vector<double> first;
  if (!vectors.empty()) {
    first = std::move(vectors.front());
    vectors.erase(vectors.begin());
  }
  return first;
}

host_operands load_operands(const request& wanted, backend_kind backend,
                            const progress_line& progress) {
  host_vectors given;
  std::optional<std::size_t> size_line;
  read_options options;
  options.on_progress = [&](std::size_t done, std::size_t all) {
    show_reading(progress, "the matrix", done, all);
  };
  options.on_size = [&](const declared_size& tile) {
    if (tile.line != 0) {
      size_line = tile.line;
    }
    const matrix_shape shape =
        checked_shape(wanted, backend, {tile.shape, tile.entries, size_line});
    if (wanted.vector) {
      given =
          read_given_vectors(wanted, wanted.vector_flag(), *wanted.vector, shape.cols, progress);
    }
  };
  host_csr<double> matrix = load_matrix(wanted, options, progress);
  // Symmetry may have doubled the entries that were declared.
  checked_shape(wanted, backend, {{matrix.rows, matrix.cols}, matrix.nnz(), size_line});
  if (wanted.tile > 1) {
    progress.show("Tiling the matrix");
    matrix = tile_diagonal(matrix, wanted.tile);
  }
  return {.matrix = std::move(matrix), .vectors = std::move(given)};
}

std::vector<double> vector_rows(const request& wanted, std::vector<double> x, std::size_t first,
                                std::size_t count) {
  if (!wanted.vector) {
    x.assign(count, 1);
    for (std::size_t j = 0; j < count && wanted.action == command::spmv; ++j) {
      x[j] += static_cast<double>((first + j) % 7) / 8;
    }
  }
  if (wanted.columns == 1) {
    return x;
  }
  std::vector<double> block;
  block.reserve(x.size() * wanted.columns);
  for (const double element : x) {
    for (std::size_t multiple = 1; multiple <= wanted.columns; ++multiple) {
      block.push_back(element * static_cast<double>(multiple));
    }
  }
  return block;
}

rebalance_options rebalance_options_of(const request& wanted, const progress_line& progress) {
  auto on_trial = [&progress, timed = std::size_t{0}](const split_timing&) mutable {
    progress.show(fmt::format("Rebalancing: round {}", ++timed));
  };
  return {.n_cols = wanted.columns == 1 ? std::nullopt : std::optional(wanted.columns),
          .timing = {.engine = make_engine(wanted.engine)},
          .on_trial = on_trial};
}

placed_operands place_operands(const request& wanted, const place_group& group,
                               const progress_line& progress) {
#if defined(SHARDED_HAS_MPI)
  if (world::size() > 1) {
    return place_distributed(wanted, group, progress);
  }
#endif
  // The host's copies go first, which frees memory for those of a rebalance.
  placed_operands placed = place_whole(wanted, group, progress);
  if (wanted.rebalance) {
    progress.show("Timing the shards");
    placed.trials =
        rebalance(group, placed.matrix, placed.vector, rebalance_options_of(wanted, progress));
    placed.rebalanced = placed.trials->changed();
  }
  return placed;
}

}  // namespace sharded::cli
