#pragma once

#include <sharded/sharded.hpp>

#include <cmath>
#include <cstddef>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace consumer {

/// Element j of x. It is exact, so the host and a GPU agree on it.
SHARDED_FN inline double element_of_x(std::size_t j) {
  return 1 + (static_cast<double>(j % 64) / 64);
}

/// Throws unless `y` is the product with x, up to the rounding of a row's sum.
inline void check_product(const sharded::host_csr<double>& matrix, const std::vector<double>& y) {
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    double sum = 0;
    const auto end = static_cast<std::size_t>(matrix.offsets[row + 1]);
    for (auto k = static_cast<std::size_t>(matrix.offsets[row]); k < end; ++k) {
      sum += matrix.values[k] * element_of_x(static_cast<std::size_t>(matrix.colinds[k]));
    }
    if (std::isnan(y.at(row)) || std::abs(y[row] - sum) > 1e-12) {
      throw std::runtime_error("the product differs from the host's");
    }
  }
}

/// Rebalances a skewed matrix and multiplies with it, and returns an exit status. `write_x` fills
/// x from `element_of_x`. `SHARDED_BACKEND=cuda` makes it fail where it would simulate.
template <class WriteX>
int main_job(const sharded::sparse_engine& engine, WriteX write_x) try {
  using namespace sharded;
  const place_group group = place_group::automatic();
#if defined(__NVCC__)
  std::cout << "compiler: nvcc\n";
#else
  std::cout << "compiler: host\n";
#endif
  std::cout << "backend: " << to_string(group.backend()) << '\n';
  std::cout << "device: " << group.place(0).device_name << '\n';
  std::cout << "places: " << group.size() << '\n';

  const auto matrix = generate_matrix<double>("gen:two-region:65536");
  sharded_csr<double> A(group, matrix);
  auto x = sharded_array<double>::allocate_contiguous(group, A.cols());
  write_x(group, x);

  const rebalance_report report = rebalance(group, A, x);
  std::cout << "splits timed: " << report.trials.size() << '\n';
  auto y = A.make_row_partitioned();
  spmv(group, A, x, y, 1.0, 0.0, engine);
  check_product(matrix, y.to_host());
  std::cout << "product: correct\n";
  return 0;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}

}  // namespace consumer
