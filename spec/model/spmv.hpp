#pragma once

#include <cstddef>
#include <vector>

// The product of spec/arithmetic.md, one step at a time. `Matrix` has `rows`, `offsets`, `colinds`
// and `values`.
namespace model {

/// Through memory, so that no compiler can fuse it into a sum.
template <class T>
T times(T a, T b) {
  const volatile T product = a * b;
  return product;
}

template <class T>
T sum_in_lanes(const std::vector<T>& terms, std::size_t lanes) {
  std::vector<T> sums(lanes, T{0});
  for (std::size_t k = 0; k < terms.size(); ++k) {
    sums[k % lanes] += terms[k];
  }
  while (sums.size() > 1) {
    const std::size_t half = sums.size() / 2;
    for (std::size_t i = 0; i < half; ++i) {
      sums[i] += sums[i + half];
    }
    sums.resize(half);
  }
  return sums[0];
}

template <class T>
T sum_in_order(const std::vector<T>& terms) {
  return sum_in_lanes(terms, 1);
}

template <class T>
T row_sum(const std::vector<T>& products) {
  if (products.size() <= 32) {
    return sum_in_order(products);
  }
  if (products.size() <= 1024) {
    return sum_in_lanes(products, products.size() <= 256 ? 8 : 32);
  }
  std::vector<T> chunk_sums;
  std::vector<T> chunk;
  for (std::size_t k = 0; k < products.size(); ++k) {
    chunk.push_back(products[k]);
    if (chunk.size() == 1024 || k + 1 == products.size()) {
      chunk_sums.push_back(row_sum(chunk));
      chunk.clear();
    }
  }
  return sum_in_lanes(chunk_sums, 32);
}

template <class Matrix, class T>
std::vector<T> row_products(const Matrix& a, std::size_t row, const std::vector<T>& x) {
  std::vector<T> products;
  for (auto k = static_cast<std::size_t>(a.offsets[row]);
       k < static_cast<std::size_t>(a.offsets[row + 1]); ++k) {
    products.push_back(times(a.values[k], x[static_cast<std::size_t>(a.colinds[k])]));
  }
  return products;
}

/// alpha A x + beta y, with the native engine's bits.
template <class Matrix, class T>
std::vector<T> spmv(const Matrix& a, const std::vector<T>& x, std::vector<T> y, T alpha, T beta) {
  for (std::size_t row = 0; row < a.rows; ++row) {
    const T scaled = times(alpha, row_sum(row_products(a, row, x)));
    y[row] = beta == 0 ? scaled : scaled + times(beta, y[row]);
  }
  return y;
}

template <class Matrix, class T>
std::vector<T> spmv(const Matrix& a, const std::vector<T>& x) {
  return spmv(a, x, std::vector<T>(a.rows), T{1}, T{0});
}

/// The same for row-major B and C of `width` columns, whose rows start `ldb` and `ldc` apart.
template <class Matrix, class T>
std::vector<T> spmm(const Matrix& a, const std::vector<T>& b, std::size_t ldb, std::vector<T> c,
                    std::size_t ldc, std::size_t width, T alpha, T beta) {
  for (std::size_t column = 0; column < width; ++column) {
    std::vector<T> x(a.cols);
    std::vector<T> y(a.rows);
    for (std::size_t j = 0; j < a.cols; ++j) {
      x[j] = b[j * ldb + column];
    }
    for (std::size_t i = 0; i < a.rows; ++i) {
      y[i] = c[i * ldc + column];
    }
    y = spmv(a, x, y, alpha, beta);
    for (std::size_t i = 0; i < a.rows; ++i) {
      c[i * ldc + column] = y[i];
    }
  }
  return c;
}

template <class Matrix, class T>
std::vector<T> spmm(const Matrix& a, const std::vector<T>& b, std::size_t width) {
  return spmm(a, b, width, std::vector<T>(a.rows * width), width, width, T{1}, T{0});
}

}  // namespace model
