#include <sharded/core/csr_checks.hpp>
#include <sharded/core/escape.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/io/generators.hpp>
#include <sharded/io/host_memory.hpp>
#include <sharded/io/row_source.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <iterator>
#include <memory>
#include <string>
#include <system_error>

namespace sharded {
namespace detail {
namespace {

struct family {
  std::string_view name;
  std::size_t largest_size;  ///< The last whose rows fit `max_sparse_index`.
  std::size_t (*rows)(std::size_t size);
  std::unique_ptr<row_source> (*source)(std::size_t size);
};

constexpr std::array<family, 7> families{{
    {"poisson5", 46340, [](std::size_t n) { return n * n; }, poisson5_rows},
    {"poisson7", 1290, [](std::size_t n) { return n * n * n; }, poisson7_rows},
    {"poisson27", 1290, [](std::size_t n) { return n * n * n; }, poisson27_rows},
    {"fem3", 894, [](std::size_t n) { return 3 * n * n * n; }, fem3_rows},
    {"random", max_sparse_index, [](std::size_t n) { return n; }, random_rows},
    {"two-region", max_sparse_index, [](std::size_t n) { return n; }, two_region_rows},
    {"rmat", 30, [](std::size_t n) { return std::size_t{1} << n; }, rmat_rows},
}};

struct generator {
  std::size_t rows;
  std::unique_ptr<row_source> source;
};

generator find_generator(std::string_view call, std::string_view name) {
  std::string known;
  for (const family& kind : families) {
    known += concat(known.empty() ? "" : ", ", kind.name);
    const std::string prefix = concat("gen:", kind.name, ":");
    if (!name.starts_with(prefix)) {
      continue;
    }
    const std::string_view digits = name.substr(prefix.size());
    const char* const end = std::to_address(digits.end());
    std::size_t size = 0;
    const auto [stop, status] = std::from_chars(std::to_address(digits.begin()), end, size);
    if (stop != end || status == std::errc::invalid_argument) {
      fail(error_code::bad_input, call, "the size in ", quote(name), " is not a whole number");
    }
    if (status != std::errc{} || size > kind.largest_size) {
      fail(error_code::too_large, call, quote(name), " has more than ", max_sparse_index,
           " rows; the largest size is ", kind.largest_size);
    }
    return {.rows = kind.rows(size), .source = kind.source(size)};
  }
  fail(error_code::bad_input, call, quote(name),
       " is not a generator; write gen:NAME:SIZE, where NAME is one of ", known);
}

}  // namespace
}  // namespace detail

matrix_shape generated_shape(std::string_view name) {
  const std::size_t rows = detail::find_generator("generated_shape", name).rows;
  return {.rows = rows, .cols = rows};
}

std::size_t generated_nnz_bound(std::string_view name) {
  const auto [rows, source] = detail::find_generator("generated_nnz_bound", name);
  return source->most_nonzeros(0, rows);
}

template <sparse_value T>
host_csr<T> generate_matrix(std::string_view name) {
  return generate_matrix<T>(name, 0, detail::find_generator("generate_matrix", name).rows);
}

template <sparse_value T>
host_csr<T> generate_matrix(std::string_view name, std::size_t first_row, std::size_t last_row) {
  constexpr std::string_view call = "generate_matrix";
  const auto [order, source] = detail::find_generator(call, name);
  if (first_row > last_row || last_row > order) {
    detail::refuse(call, "rows [", first_row, ", ", last_row, ") are not a range within the ",
                   order, " rows of ", name);
  }
  const std::size_t rows = last_row - first_row;
  const std::size_t nnz = source->most_nonzeros(first_row, last_row);
  detail::require_memory(call, name,
                         detail::csr_bytes<T>(static_cast<double>(rows), static_cast<double>(nnz)));

  host_csr<T> matrix = detail::with_room<T>(rows, order, nnz);
  detail::sparse_row made;
  for (std::size_t row = first_row; row < last_row; ++row) {
    made.columns.clear();
    made.values.clear();
    source->make_row(row, made);
    matrix.colinds.insert(matrix.colinds.end(), made.columns.begin(), made.columns.end());
    matrix.values.insert(matrix.values.end(), made.values.begin(), made.values.end());
    matrix.offsets.push_back(static_cast<std::int64_t>(matrix.nnz()));
  }
  return matrix;
}

template <sparse_value T>
host_csr<T> tile_diagonal(const host_csr<T>& matrix, std::size_t copies) {
  constexpr std::string_view call = "tile_diagonal";
  detail::check_csr(call, matrix.rows, matrix.cols, matrix.offsets, matrix.colinds, matrix.nnz());
  const std::size_t extent = std::max(matrix.rows, matrix.cols);
  if (extent == 0) {
    return matrix;
  }
  const std::string what =
      detail::concat("a ", matrix.rows, " x ", matrix.cols, " matrix tiled ", copies, " times");
  if (copies > max_sparse_index / extent) {
    detail::fail(error_code::too_large, call, what, " has more than ", max_sparse_index,
                 " rows or columns; ask for at most ", max_sparse_index / extent, " copies");
  }
  const double bytes =
      detail::csr_bytes<T>(static_cast<double>(matrix.rows), static_cast<double>(matrix.nnz()));
  detail::require_memory(call, what, bytes * static_cast<double>(copies));

  host_csr<T> tiled =
      detail::with_room<T>(matrix.rows * copies, matrix.cols * copies, matrix.nnz() * copies);
  for (std::size_t copy = 0; copy < copies; ++copy) {
    const auto entries_before = static_cast<std::int64_t>(tiled.nnz());
    const std::size_t cols_before = copy * matrix.cols;
    std::transform(matrix.offsets.begin() + 1, matrix.offsets.end(),
                   std::back_inserter(tiled.offsets),
                   [=](std::int64_t offset) { return entries_before + offset; });
    std::ranges::transform(matrix.colinds, std::back_inserter(tiled.colinds), [=](std::int32_t c) {
      return static_cast<std::int32_t>(cols_before + static_cast<std::size_t>(c));
    });
    tiled.values.insert(tiled.values.end(), matrix.values.begin(), matrix.values.end());
  }
  return tiled;
}

template host_csr<float> generate_matrix(std::string_view);
template host_csr<double> generate_matrix(std::string_view);
template host_csr<float> generate_matrix(std::string_view, std::size_t, std::size_t);
template host_csr<double> generate_matrix(std::string_view, std::size_t, std::size_t);
template host_csr<float> tile_diagonal(const host_csr<float>&, std::size_t);
template host_csr<double> tile_diagonal(const host_csr<double>&, std::size_t);

}  // namespace sharded
