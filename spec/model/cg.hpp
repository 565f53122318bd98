#pragma once

#include "spec/model/reductions.hpp"
#include "spec/model/rows.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <vector>

// The conjugate gradients of spec/solve.md, for a system that does not break down.
namespace model {

/// y + a x
template <class T>
std::vector<T> plus_multiple(std::vector<T> y, T a, const std::vector<T>& x) {
  for (std::size_t i = 0; i < y.size(); ++i) {
    y[i] += times(a, x[i]);
  }
  return y;
}

template <class T>
std::vector<T> each_times(std::vector<T> x, const std::vector<T>& factors) {
  std::ranges::transform(x, factors, x.begin(), times<T>);
  return x;
}

template <class T>
using preconditioner = std::function<std::vector<T>(const std::vector<T>&)>;

template <class Matrix>
auto jacobi(const Matrix& a) {
  auto inverse = diagonal(a);
  for (auto& entry : inverse) {
    entry = 1 / entry;
  }
  return [inverse](const decltype(inverse)& r) { return each_times(r, inverse); };
}

template <class T>
struct cg_settings {
  preconditioner<T> precondition = std::identity();
  double tolerance = 1e-8;
  std::size_t max_iterations = 1000;
};

template <class T>
struct cg_outcome {
  std::vector<T> x{};
  std::vector<double> history{};
  std::size_t restarts = 0;
  double residual = std::numeric_limits<double>::infinity();

  [[nodiscard]] std::size_t iterations() const { return history.size() - 1; }
};

template <class Matrix, class T>
cg_outcome<T> cg(const Matrix& a, const std::vector<T>& b, const std::vector<T>& guess,
                 const cg_settings<T>& settings) {
  const T target = std::max(static_cast<T>(settings.tolerance), std::numeric_limits<T>::epsilon());
  const auto residual = [&b](const std::vector<T>& r) {
    return std::sqrt(dot(r, r)) / std::sqrt(dot(b, b));
  };
  cg_outcome<T> out{.x = guess};
  const auto goes_on = [&](const std::vector<T>& r) {
    return residual(r) > target && out.iterations() < settings.max_iterations;
  };
  while (true) {
    std::vector<T> r = plus_multiple(b, T{-1}, spmv(a, out.x));
    const double before = out.residual;
    out.residual = static_cast<double>(residual(r));
    if (out.history.empty()) {
      out.history.push_back(out.residual);
    }
    if (out.residual <= settings.tolerance || out.residual >= before || !goes_on(r)) {
      return out;
    }
    out.restarts += out.iterations() == 0 ? 0U : 1U;
    std::vector<T> p = settings.precondition(r);
    for (T rho = dot(r, p); goes_on(r);) {
      const std::vector<T> q = spmv(a, p);
      const T alpha = rho / dot(p, q);
      out.x = plus_multiple(out.x, alpha, p);
      r = plus_multiple(r, -alpha, q);
      out.history.push_back(static_cast<double>(residual(r)));
      const std::vector<T> z = settings.precondition(r);
      p = plus_multiple(z, dot(r, z) / rho, p);
      rho = dot(r, z);
    }
  }
}

}  // namespace model
