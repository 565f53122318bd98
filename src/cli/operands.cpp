#include "operands.hpp"

#include <sharded/io/generators.hpp>
#include <sharded/io/host_memory.hpp>
#include <sharded/io/matrix_market.hpp>

#include "usage.hpp"

#include <iostream>
#include <optional>
#include <utility>

namespace sharded::cli {
namespace {

constexpr std::string_view standard_input = "standard input";

/// The host memory that a run needs at its peak. The simulator's places live there too.
double bytes_to_run(const request& wanted, matrix_shape shape, double nnz, backend_kind backend) {
  const auto rows = static_cast<double>(shape.rows);
  const auto cols = static_cast<double>(shape.cols);
  const auto width = static_cast<double>(wanted.columns);
  const double on_host = (12 * nnz) + (8 * rows) + (8 * width * (rows + cols));
  const double transposing = wanted.transpose ? (44 * nnz) + (16 * cols) : 0;
  const double solving = wanted.action == command::solve ? 48 * rows : 0;
  return backend == backend_kind::sim ? (2 * on_host) + transposing + solving : on_host;
}

/// The shape after tiling and transposing, if a run with that shape can work.
matrix_shape checked_shape(const request& wanted, backend_kind backend, matrix_shape tile,
                           std::size_t nnz, std::optional<std::size_t> size_line) {
  if (wanted.action == command::solve && tile.rows != tile.cols) {
    bad_usage("{:?} is {} x {}, which is not square; solve needs as many rows as columns",
              wanted.matrix, tile.rows, tile.cols);
  }
  matrix_shape shape{.rows = tile.rows * wanted.tile, .cols = tile.cols * wanted.tile};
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
  const double entries = static_cast<double>(nnz) * static_cast<double>(wanted.tile);
  const double needed = bytes_to_run(wanted, shape, entries, backend);
  if (const auto limit = static_cast<double>(host_memory_limit()); needed > limit) {
    bad_usage(
        "{:?}{}: a {} x {} matrix of {:.0f} entries{} is too large: the run needs {:.1f} GiB of "
        "memory and may use {:.1f} GiB",
        wanted.matrix, size_line ? fmt::format(", line {}", *size_line) : "", shape.rows,
        shape.cols, entries,
        wanted.columns > 1 ? fmt::format(" with --columns {}", wanted.columns) : "",
        needed * 0x1p-30, limit * 0x1p-30);
  }
  return shape;
}

void show_reading(const progress_line& progress, std::string_view what, std::size_t done,
                  std::size_t all) {
  progress.show(fmt::format("Reading {}: {}%", what, 100 * done / all));
}

std::vector<double> read_given_vector(const request& wanted, std::size_t cols,
                                      const progress_line& progress) {
  const std::string& path = *wanted.vector;
  const bool is_rhs = wanted.action == command::solve;
  const auto check_length = [&](std::size_t length, std::string_view or_more = "") {
    if (length != cols) {
      bad_usage("{}: {:?} holds {}{} values and the matrix has {} {}; give one for each",
                wanted.vector_flag(), path, length, or_more, cols, is_rhs ? "rows" : "columns");
    }
  };
  read_options options;
  options.on_size = [&](matrix_shape shape, std::size_t) { check_length(shape.rows * shape.cols); };
  options.on_progress = [&](std::size_t done, std::size_t declared) {
    if (declared == 0 && done > cols) {
      check_length(done, " or more");
    }
    show_reading(progress, is_rhs ? "b" : "x", done, declared != 0 ? declared : cols);
  };
  std::vector<double> x = path == "-" ? read_vector<double>(std::cin, standard_input, options)
                                      : read_vector<double>(path, options);
  check_length(x.size());
  return x;
}

std::vector<double> default_x(command action, std::size_t cols) {
  std::vector<double> x(cols, 1);
  for (std::size_t j = 0; j < cols && action == command::spmv; ++j) {
    x[j] += static_cast<double>(j % 7) / 8;
  }
  return x;
}

/// Row-major. Column c is x times c + 1.
std::vector<double> widened(std::vector<double> x, std::size_t columns) {
  if (columns == 1) {
    return x;
  }
  std::vector<double> block;
  block.reserve(x.size() * columns);
  for (const double element : x) {
    for (std::size_t multiple = 1; multiple <= columns; ++multiple) {
      block.push_back(element * static_cast<double>(multiple));
    }
  }
  return block;
}

host_csr<double> load_matrix(const std::string& name, const read_options& options,
                             const progress_line& progress) {
  if (name.starts_with("gen:")) {
    const matrix_shape shape = generated_shape(name);
    options.on_size(shape, generated_nnz_bound(name));
    progress.show("Generating the matrix");
    return generate_matrix<double>(name);
  }
  progress.show("Reading the matrix");
  return name == "-" ? read_matrix_market<double>(std::cin, standard_input, options)
                     : read_matrix_market<double>(name, options);
}

}  // namespace

operands load_operands(const request& wanted, backend_kind backend, const progress_line& progress) {
  std::vector<double> x;
  std::optional<std::size_t> size_line;
  read_options options;
  options.on_size_line = [&](std::size_t line) { size_line = line; };
  options.on_progress = [&](std::size_t done, std::size_t all) {
    show_reading(progress, "the matrix", done, all);
  };
  options.on_size = [&](matrix_shape tile, std::size_t entries) {
    const matrix_shape shape = checked_shape(wanted, backend, tile, entries, size_line);
    if (wanted.vector) {
      x = read_given_vector(wanted, shape.cols, progress);
    }
  };
  host_csr<double> matrix = load_matrix(wanted.matrix, options, progress);
  // Symmetry may have doubled the entries that were declared.
  const matrix_shape shape =
      checked_shape(wanted, backend, {matrix.rows, matrix.cols}, matrix.nnz(), size_line);
  if (wanted.tile > 1) {
    progress.show("Tiling the matrix");
    matrix = tile_diagonal(matrix, wanted.tile);
  }
  return {.matrix = std::move(matrix),
          .vector = widened(wanted.vector ? std::move(x) : default_x(wanted.action, shape.cols),
                            wanted.columns)};
}

}  // namespace sharded::cli
