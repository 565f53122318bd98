#include <sharded/core/csr_checks.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/io/matrix_market.hpp>
#include <sharded/io/output_file.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace sharded {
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

template void write_matrix_market(const std::filesystem::path&, const host_csr<float>&);
template void write_matrix_market(const std::filesystem::path&, const host_csr<double>&);

void write_matrix_market(const std::filesystem::path& path, std::span<const float> values,
                         std::size_t n_cols) {
  write_array(path, values, n_cols);
}

void write_matrix_market(const std::filesystem::path& path, std::span<const double> values,
                         std::size_t n_cols) {
  write_array(path, values, n_cols);
}

}  // namespace sharded
