#include <sharded/core/host_memory.hpp>
#include <sharded/detail/core/checks.hpp>
#include <sharded/io/matrix_market.hpp>
#include <sharded/io/output_file.hpp>

#include "core/csr_checks.hpp"
#include "core/element_types.hpp"
#include "core/escape.hpp"
#include "io/other_formats.hpp"
#include "io/parser.hpp"
#include "io/reader.hpp"
#include "io/table.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <fstream>
#include <limits>
#include <optional>
#include <system_error>
#include <utility>

namespace sharded {
namespace detail {
namespace {

std::ifstream open_input(std::string_view call, const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    fail(error_code::bad_input, call, printable(path.native()),
         " is a directory; name a file inside it");
  }
  std::ifstream in(path, std::ios::binary);
  if (!in) {
    const std::string cause = std::generic_category().message(errno);
    fail(error_code::bad_input, call, "cannot open '", printable(path.native()), "': ", cause);
  }
  return in;
}

template <sparse_value T>
std::vector<std::vector<T>> read_market_vectors(line_reader& lines, const market_banner& banner,
                                                const read_options& options, vector_count wanted) {
  const market_header header = read_size_line(lines, banner);
  const auto [rows, cols] = header.shape;
  if (wanted == vector_count::one && rows != 1 && cols != 1) {
    lines.reject("a vector has one column or one row, and this matrix is ", rows, " x ", cols);
  }
  const bool is_row =
      wanted == vector_count::one ? rows == 1 : vectors_are_rows(header.shape, options);
  const std::size_t count = is_row ? rows : cols;
  require_memory(lines.where(lines.line()),
                 concat(count == 1 ? "a vector of " : "a block of ", rows * cols, " values"),
                 (static_cast<double>(rows * cols) * sizeof(T)) +
                     static_cast<double>(count * sizeof(std::vector<T>)));
  const host_csr<T> matrix = read_entries<T>(lines, header, options, {});
  std::vector<std::vector<T>> vectors(count);
  for (std::vector<T>& vector : vectors) {
    vector.resize(is_row ? cols : rows);
  }
  std::size_t k = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    for (; std::cmp_less(k, matrix.offsets[row + 1]); ++k) {
      const auto column = static_cast<std::size_t>(matrix.colinds[k]);
      (is_row ? vectors[row][column] : vectors[column][row]) = matrix.values[k];
    }
  }
  return vectors;
}

template <sparse_value T>
std::vector<std::vector<T>> read_some_vectors(std::istream& in, std::string_view name,
                                              const read_options& options, vector_count wanted) {
  // A whole vector may stand on one line.
  constexpr std::size_t bytes_per_value = 64;
  const std::size_t values =
      std::clamp(options.expected_length.value_or(0), std::size_t{1} << 20U, max_sparse_index);
  line_reader lines("read_vector", in, name, values * bytes_per_value);
  if (const std::optional<market_banner> banner = parse_banner(lines, first_line(lines))) {
    return read_market_vectors<T>(lines, *banner, options, wanted);
  }
  return read_table<T>(lines, options, wanted);
}

}  // namespace

template <sparse_value T>
host_csr<T> read_matrix(std::istream& in, std::string_view name, const read_options& options,
                        const read_plan& plan) {
  line_reader lines("read_matrix_market", in, name);
  const std::string_view first = first_line(lines);
  const std::optional<market_banner> banner = parse_banner(lines, first);
  if (!banner) {
    reject_other_format(lines, first);
  }
  if (banner->object != market_object::matrix) {
    lines.reject("the banner's object is vector, and a matrix is needed here");
  }
  const market_header header = read_size_line(lines, *banner);
  return read_entries<T>(lines, header, options, plan);
}

SHARDED_INSTANTIATE(REAL, read_matrix);

}  // namespace detail

bool vectors_are_rows(matrix_shape shape, const read_options& options) {
  const auto [rows, cols] = shape;
  return options.expected_length != rows &&
         (rows == 1 || (options.expected_length == cols && cols > 1 && rows > 0));
}

template <sparse_value T>
host_csr<T> read_matrix_market(std::istream& in, std::string_view name,
                               const read_options& options) {
  return detail::read_matrix<T>(in, name, options, {});
}

template <sparse_value T>
host_csr<T> read_matrix_market(const std::filesystem::path& path, const read_options& options) {
  std::ifstream in = detail::open_input("read_matrix_market", path);
  return read_matrix_market<T>(in, path.native(), options);
}

template <sparse_value T>
std::vector<T> read_vector(std::istream& in, std::string_view name, const read_options& options) {
  return std::move(detail::read_some_vectors<T>(in, name, options, detail::vector_count::one)[0]);
}

template <sparse_value T>
std::vector<T> read_vector(const std::filesystem::path& path, const read_options& options) {
  std::ifstream in = detail::open_input("read_vector", path);
  return read_vector<T>(in, path.native(), options);
}

template <sparse_value T>
std::vector<std::vector<T>> read_vectors(std::istream& in, std::string_view name,
                                         const read_options& options) {
  return detail::read_some_vectors<T>(in, name, options, detail::vector_count::any);
}

template <sparse_value T>
std::vector<std::vector<T>> read_vectors(const std::filesystem::path& path,
                                         const read_options& options) {
  std::ifstream in = detail::open_input("read_vector", path);
  return read_vectors<T>(in, path.native(), options);
}

template <class T>
using vectors_from_stream = std::vector<std::vector<T>>(std::istream&, std::string_view,
                                                        const read_options&);
template <class T>
using vectors_from_file = std::vector<std::vector<T>>(const std::filesystem::path&,
                                                      const read_options&);
template <class T>
using matrix_from_stream = host_csr<T>(std::istream&, std::string_view, const read_options&);
template <class T>
using matrix_from_file = host_csr<T>(const std::filesystem::path&, const read_options&);
template <class T>
using vector_from_stream = std::vector<T>(std::istream&, std::string_view, const read_options&);
template <class T>
using vector_from_file = std::vector<T>(const std::filesystem::path&, const read_options&);

SHARDED_INSTANTIATE_OVERLOAD(REAL, read_matrix_market, matrix_from_stream);
SHARDED_INSTANTIATE_OVERLOAD(REAL, read_matrix_market, matrix_from_file);
SHARDED_INSTANTIATE_OVERLOAD(REAL, read_vector, vector_from_stream);
SHARDED_INSTANTIATE_OVERLOAD(REAL, read_vector, vector_from_file);
SHARDED_INSTANTIATE_OVERLOAD(REAL, read_vectors, vectors_from_stream);
SHARDED_INSTANTIATE_OVERLOAD(REAL, read_vectors, vectors_from_file);

namespace {

/// The sign of a NaN differs between processors, and would be printed.
template <sparse_value T>
T plain(T value) {
  return std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value;
}

template <class... Numbers>
void write_line(output_file& out, Numbers... numbers) {
  constexpr std::size_t widest = 31;
  std::array<char, (widest + 1) * sizeof...(Numbers)> line{};
  char* end = line.data();
  ((end = std::to_chars(end, end + widest, numbers).ptr, *end++ = ' '), ...);
  end[-1] = '\n';
  out.write(std::string_view(line.data(), end));
}

template <sparse_value T>
void write_array(const std::filesystem::path& path, std::span<const T> values, std::size_t n_cols) {
  if (n_cols == 0 || values.size() % n_cols != 0) {
    detail::refuse("write_matrix_market", values.size(), " values do not make whole rows of ",
                   n_cols, " columns");
  }
  output_file out(path);
  out.write("%%MatrixMarket matrix array real general\n");
  write_line(out, values.size() / n_cols, n_cols);
  for (std::size_t column = 0; column < std::min(n_cols, values.size()); ++column) {
    for (std::size_t i = column; i < values.size(); i += n_cols) {
      write_line(out, plain(values[i]));
    }
  }
  out.commit();
}

}  // namespace

template <sparse_value T>
void write_matrix_market(const std::filesystem::path& path, const host_csr<T>& matrix) {
  detail::check_csr("write_matrix_market", matrix.rows, matrix.cols, matrix.offsets, matrix.colinds,
                    matrix.nnz());
  output_file out(path);
  out.write("%%MatrixMarket matrix coordinate real general\n");
  write_line(out, matrix.rows, matrix.cols, matrix.nnz());
  std::size_t k = 0;
  for (std::size_t row = 1; row <= matrix.rows; ++row) {
    for (; k < static_cast<std::size_t>(matrix.offsets[row]); ++k) {
      write_line(out, row, matrix.colinds[k] + 1, plain(matrix.values[k]));
    }
  }
  out.commit();
}

template <class T>
using matrix_to_file = void(const std::filesystem::path&, const host_csr<T>&);

SHARDED_INSTANTIATE_OVERLOAD(REAL, write_matrix_market, matrix_to_file);

void write_matrix_market(const std::filesystem::path& path, std::span<const float> values,
                         std::size_t n_cols) {
  write_array(path, values, n_cols);
}

void write_matrix_market(const std::filesystem::path& path, std::span<const double> values,
                         std::size_t n_cols) {
  write_array(path, values, n_cols);
}

}  // namespace sharded
