#pragma once

#include <sharded/core/host_csr.hpp>

#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

namespace sharded::bench {

/// A x by a plain loop, with the most that another order of summation could differ from it.
class reference_product {
 public:
  reference_product(const host_csr<double>& A, const std::vector<double>& x)
      : y_(A.rows), bounds_(A.rows) {
    for (std::size_t row = 0; row < A.rows; ++row) {
      const auto first = static_cast<std::size_t>(A.offsets[row]);
      const auto last = static_cast<std::size_t>(A.offsets[row + 1]);
      double sum = 0;
      double magnitude = 0;
      for (std::size_t k = first; k < last; ++k) {
        const double term = A.values[k] * x[static_cast<std::size_t>(A.colinds[k])];
        sum += term;
        magnitude += std::abs(term);
      }
      y_[row] = sum;
      bounds_[row] = 2 * static_cast<double>(last - first) * magnitude *
                     std::numeric_limits<double>::epsilon();
    }
  }

  [[nodiscard]] const std::vector<double>& y() const noexcept { return y_; }
  [[nodiscard]] const std::vector<double>& bounds() const noexcept { return bounds_; }

 private:
  std::vector<double> y_;
  std::vector<double> bounds_;
};

/// |b - A x| / |b|, by plain loops.
[[nodiscard]] inline double relative_residual(const host_csr<double>& A,
                                              const std::vector<double>& b,
                                              const std::vector<double>& x) {
  const reference_product product(A, x);
  double residual = 0;
  double whole = 0;
  for (std::size_t row = 0; row < A.rows; ++row) {
    const double difference = b[row] - product.y()[row];
    residual += difference * difference;
    whole += b[row] * b[row];
  }
  return std::sqrt(residual / whole);
}

}  // namespace sharded::bench
