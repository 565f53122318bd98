#include "operands.hpp"

#include <sharded/io/generators.hpp>
#include <sharded/io/matrix_market.hpp>

#include "usage.hpp"

#include <iostream>
#include <optional>
#include <utility>

namespace sharded::cli {
namespace {

constexpr std::string_view standard_input = "standard input";

void show_reading(const progress_line& progress, std::string_view what, std::size_t done,
                  std::size_t all) {
  progress.show(fmt::format("Reading {}: {}%", what, 100 * done / all));
}

host_csr<double> load_matrix(const request& wanted, const read_options& options,
                             const progress_line& progress) {
  const std::string& name = wanted.matrix;
  if (wanted.is_generated()) {
    options.on_size({.shape = generated_shape(name), .entries = generated_nnz_bound(name)});
    progress.show("Generating the matrix");
    return generate_matrix<double>(name);
  }
  progress.show("Reading the matrix");
  return name == "-" ? read_matrix_market<double>(std::cin, standard_input, options)
                     : read_matrix_market<double>(name, options);
}

}  // namespace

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
  read_options options{.expected_length = cols};
  options.on_size = [&](const declared_size& size) {
    check_length(size.shape.rows * size.shape.cols);
  };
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

std::vector<double> default_x(command action, std::size_t first, std::size_t count) {
  std::vector<double> x(count, 1);
  for (std::size_t j = 0; j < count && action == command::spmv; ++j) {
    x[j] += static_cast<double>((first + j) % 7) / 8;
  }
  return x;
}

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

operands load_given(const request& wanted, const memory_holder& holder,
                    const progress_line& progress) {
  std::vector<double> x;
  std::optional<std::size_t> size_line;
  read_options options;
  options.on_progress = [&](std::size_t done, std::size_t all) {
    show_reading(progress, "the matrix", done, all);
  };
  options.on_size = [&](const declared_size& tile) {
    if (!wanted.is_generated()) {
      size_line = tile.line;
    }
    const matrix_shape shape = checked_shape(wanted, holder, {tile.shape, tile.entries, size_line});
    if (wanted.vector) {
      x = read_given_vector(wanted, shape.cols, progress);
    }
  };
  host_csr<double> matrix = load_matrix(wanted, options, progress);
  // Symmetry may have doubled the entries that were declared.
  checked_shape(wanted, holder, {{matrix.rows, matrix.cols}, matrix.nnz(), size_line});
  if (wanted.tile > 1) {
    progress.show("Tiling the matrix");
    matrix = tile_diagonal(matrix, wanted.tile);
  }
  return {.matrix = std::move(matrix), .vector = std::move(x)};
}

operands load_operands(const request& wanted, backend_kind backend, const progress_line& progress) {
  operands host = load_given(wanted, {.backend = backend}, progress);
  if (!wanted.vector) {
    host.vector =
        default_x(wanted.action, 0, wanted.transpose ? host.matrix.rows : host.matrix.cols);
  }
  host.vector = widened(std::move(host.vector), wanted.columns);
  return host;
}

}  // namespace sharded::cli
