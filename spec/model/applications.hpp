#pragma once

#include "spec/model/cg.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

// What the examples compute. Their callables may be compiled with fused multiply-adds, so they
// agree with these up to rounding.
namespace model {

using reals = std::vector<double>;

/// Whether |x - expected| <= 1e-9 |expected|.
inline bool agrees(const reals& x, const reals& expected) {
  const reals difference = plus_multiple(x, -1.0, expected);
  return std::sqrt(dot(difference, difference)) <= 1e-9 * std::sqrt(dot(expected, expected));
}

/// x from zero, and the iterations that bring |r| to `tolerance` |b|.
template <class Matrix>
std::pair<reals, int> bicgstab(const Matrix& a, const reals& b, double tolerance) {
  reals x(b.size());
  reals r = b;
  reals p = b;
  int iterations = 0;
  for (; dot(r, r) > tolerance * tolerance * dot(b, b); ++iterations) {
    const double rho = dot(b, r);
    const reals v = spmv(a, p);
    const double alpha = rho / dot(b, v);
    const reals s = plus_multiple(r, -alpha, v);
    const reals t = spmv(a, s);
    const double omega = dot(t, s) / dot(t, t);
    x = plus_multiple(plus_multiple(x, alpha, p), omega, s);
    r = plus_multiple(s, -omega, t);
    p = plus_multiple(r, dot(b, r) / rho * (alpha / omega), plus_multiple(p, -omega, v));
  }
  return {x, iterations};
}

/// Each stored entry (i, j) is a link from i to j. A page with no links leads to every page.
template <class Matrix>
reals pagerank(const Matrix& links, double damping) {
  const auto pages = static_cast<double>(links.rows);
  const auto links_from = [&](std::size_t i) {
    return static_cast<double>(links.offsets[i + 1] - links.offsets[i]);
  };
  reals rank(links.rows, 1 / pages);
  for (int step = 0; std::pow(damping, step) > 1e-14; ++step) {
    double stranded = 0;
    for (std::size_t i = 0; i < links.rows; ++i) {
      stranded += links_from(i) == 0 ? rank[i] : 0;
    }
    reals next(links.rows, (1 - damping + (damping * stranded)) / pages);
    for_each_entry(links, [&](std::size_t i, std::size_t j, std::size_t) {
      next[j] += damping * rank[i] / links_from(i);
    });
    rank = next;
  }
  return rank;
}

/// The iterate x of PDHG on: minimize c·x where A x >= b and x >= 0, after rounds of Ruiz scaling.
template <class Matrix>
reals pdhg(Matrix a, reals b, reals c, int scalings, int iterations) {
  const auto factors_of = [](const Matrix& m) {
    reals factors = infinity_norms(m);
    for (double& factor : factors) {
      factor = factor > 0 ? 1 / std::sqrt(factor) : 1;
    }
    return factors;
  };
  const auto not_negative = [](reals v) {
    std::ranges::replace_if(v, [](double element) { return element < 0; }, 0.0);
    return v;
  };
  reals units(a.cols, 1);
  for (int round = 0; round < scalings; ++round) {
    const reals by_row = factors_of(a);
    const reals by_column = factors_of(transpose(a));
    a = scaled(a, by_row, by_column);
    b = each_times(b, by_row);
    units = each_times(units, by_column);
  }
  c = each_times(c, units);
  const Matrix at = transpose(a);
  const double step = 1 / std::sqrt(max(one_norms(a)) * max(one_norms(at)));
  reals x(a.cols);
  reals y(a.rows);
  for (int k = 0; k < iterations; ++k) {
    const reals next = not_negative(plus_multiple(x, -step, plus_multiple(c, -1.0, spmv(at, y))));
    const reals ahead = plus_multiple(next, 1.0, plus_multiple(next, -1.0, x));
    y = not_negative(plus_multiple(y, step, plus_multiple(b, -1.0, spmv(a, ahead))));
    x = next;
  }
  return each_times(x, units);
}

}  // namespace model
