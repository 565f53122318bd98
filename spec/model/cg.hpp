#pragma once

#include "spec/model/reductions.hpp"
#include "spec/model/rows.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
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
auto inverse_diagonal(const Matrix& a) {
  auto inverse = diagonal(a);
  for (auto& entry : inverse) {
    entry = 1 / entry;
  }
  return inverse;
}

template <class Matrix>
auto jacobi(const Matrix& a) {
  const auto inverse = inverse_diagonal(a);
  return [inverse](const decltype(inverse)& r) { return each_times(r, inverse); };
}

template <class T>
struct cg_settings {
  preconditioner<T> precondition = std::identity();
  double tolerance = 1e-8;
  std::size_t max_iterations = 1000;
  bool plain_only = false;
};

template <class T>
struct cg_outcome {
  std::vector<T> x{};
  std::vector<double> history{};
  std::size_t restarts = 0;
  double residual = 0;
  double scaled_residual = 0;
  double attained = 0;

  [[nodiscard]] std::size_t iterations() const { return history.size() - 1; }
};

/// x with each element multiplied by the factor that spec/solve.md gives for its row.
template <class T>
std::vector<T> perturbed(std::vector<T> x) {
  for (std::size_t row = 0; row < x.size(); ++row) {
    const std::uint64_t first = (row + 1) * 0x9E3779B97F4A7C15U;
    const std::uint64_t hash = (first ^ (first >> 32U)) * 0xD6E8FEB86659FD93U;
    const T size = std::ldexp(static_cast<T>((1U << 23U) + ((hash >> 40U) % (1U << 23U))), -24);
    x[row] = times(x[row], hash >> 63U == 0 ? size : -size);
  }
  return x;
}

/// The residuals of a system.
template <class Matrix, class T>
struct residuals {
  const Matrix* a;
  std::vector<T> b;
  cg_settings<T> settings;
  std::vector<T> inverse = inverse_diagonal(*a);

  static T norm(const std::vector<T>& v) { return std::sqrt(dot(v, v)); }
  [[nodiscard]] T scaled_norm(const std::vector<T>& v) const {
    return norm(each_times(v, inverse));
  }

  [[nodiscard]] double plain(const std::vector<T>& r) const {
    return static_cast<double>(norm(r) / norm(b));
  }
  [[nodiscard]] double scaled(const std::vector<T>& r) const {
    return static_cast<double>(scaled_norm(r) / scaled_norm(b));
  }
  [[nodiscard]] double worse(const std::vector<T>& r) const {
    return settings.plain_only ? plain(r) : std::max(plain(r), scaled(r));
  }

  /// Fills in the residuals of `out.x`, and returns b - A x.
  std::vector<T> measure(cg_outcome<T>& out) const {
    std::vector<T> r = plus_multiple(b, T{-1}, spmv(*a, out.x));
    out.residual = plain(r);
    out.scaled_residual = scaled(r);
    out.attained = worse(r);
    const T rounding =
        8 * std::numeric_limits<T>::epsilon() * scaled_norm(spmv(*a, perturbed(out.x)));
    if (out.attained > settings.tolerance && out.attained < 1 && scaled_norm(r) <= rounding) {
      out.attained = std::max(out.residual, out.attained * out.attained);
    }
    return r;
  }
};

template <class T>
struct best_iterate {
  std::vector<T> x{};
  double residual = std::numeric_limits<double>::infinity();

  void offer(const std::vector<T>& other, double its_residual) {
    if (its_residual < residual) {
      *this = {other, its_residual};
    }
  }
};

template <class Matrix, class T>
cg_outcome<T> cg(const Matrix& a, const std::vector<T>& b, const std::vector<T>& guess,
                 const cg_settings<T>& settings) {
  const T epsilon = std::numeric_limits<T>::epsilon();
  const auto target = static_cast<double>(std::max(static_cast<T>(settings.tolerance), epsilon));
  const residuals<Matrix, T> of{&a, b, settings};
  cg_outcome<T> out{.x = guess};
  std::vector<T> r = of.measure(out);
  if (out.attained > static_cast<double>(1 / std::sqrt(epsilon))) {
    out.x.assign(b.size(), 0);
    r = of.measure(out);
  }
  out.history.push_back(out.residual);
  best_iterate<T> best{out.x, out.attained};
  const auto goes_on = [&](double residual) {
    return residual > target && out.iterations() < settings.max_iterations;
  };
  for (double before = std::numeric_limits<double>::infinity();
       out.attained > settings.tolerance && out.attained < before && goes_on(out.attained);) {
    before = out.attained;
    out.restarts += out.iterations() == 0 ? 0U : 1U;
    best_iterate<T> best_of_run = best;
    std::vector<T> p = settings.precondition(r);
    for (T rho = dot(r, p); goes_on(of.worse(r));) {
      const std::vector<T> q = spmv(a, p);
      const T alpha = rho / dot(p, q);
      out.x = plus_multiple(out.x, alpha, p);
      r = plus_multiple(r, -alpha, q);
      out.history.push_back(of.plain(r));
      best_of_run.offer(out.x, of.worse(r));
      const std::vector<T> z = settings.precondition(r);
      p = plus_multiple(z, dot(r, z) / rho, p);
      rho = dot(r, z);
    }
    if (of.worse(r) > target) {
      best = best_of_run;
    }
    r = of.measure(out);
    best.offer(out.x, out.attained);
  }
  if (out.attained > std::max(settings.tolerance, (best.residual < 1 ? 10 : 100) * best.residual)) {
    out.x = best.x;
    of.measure(out);
  }
  return out;
}

}  // namespace model
