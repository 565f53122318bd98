#pragma once

#include "spec/model/multigrid.hpp"

// The cycle of spec/multigrid.md.
namespace model::multigrid {

template <class Level>
struct rounded_csr {
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::vector<std::int64_t> offsets{};
  std::vector<std::int32_t> colinds{};
  std::vector<Level> values{};
};

template <class Level>
rounded_csr<Level> rounded(const rows& a) {
  const auto whole = compressed<csr>(a, 0);
  rounded_csr<Level> stored{whole.rows, 0, whole.offsets, whole.colinds};
  for (const double value : whole.values) {
    stored.values.push_back(static_cast<Level>(value));
  }
  return stored;
}

template <class Level>
std::vector<Level> cycle_from(const hierarchy& h, std::size_t l, std::vector<Level> b) {
  std::vector<Level> x(b.size());
  if (l == h.steps.size() && h.end == "small_enough") {
    for (std::size_t i = 0; i < x.size(); ++i) {
      double total = 0;
      for (std::size_t j = 0; j < x.size(); ++j) {
        total += times(h.inverse[j][i], static_cast<double>(b[j]));
      }
      x[i] = static_cast<Level>(total);
    }
    return x;
  }
  // The roots of Chebyshev's polynomial on [c - h, c + h] have the product c² - h²/2.
  const double center = h.is_symmetric ? 9.0 / 16 : 0.75;
  const double product = 1 / ((center * center) - ((1 - center) * (1 - center) / 2));
  const auto s = static_cast<Level>(2 * center * product);
  const auto p = static_cast<Level>(product);
  const rounded_csr<Level> a = rounded<Level>(h.levels[l].a);
  x = spmv(a, b, b, -p, s);
  if (l == h.steps.size()) {
    return x;
  }
  b = spmv(a, x, b, Level{-1}, Level{1});
  const std::vector<Level> coarse = cycle_from(h, l + 1, spmv(rounded<Level>(h.steps[l].r), b));
  const auto alpha = static_cast<Level>(h.is_symmetric && l != 0 ? 1.2 : 1);
  std::vector<Level> t = spmv(rounded<Level>(h.steps[l].p), coarse, x, alpha, Level{0});
  b = spmv(a, t, b, Level{-1}, Level{1});
  t = spmv(a, b, t, -p, Level{1});
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] += t[i] + times(s, b[i]);
  }
  return x;
}

template <class Level, class T>
std::vector<T> cycle_in(const hierarchy& h, const std::vector<T>& r) {
  numbers magnitudes(r.size());
  for (std::size_t i = 0; i < r.size(); ++i) {
    magnitudes[i] = std::abs(static_cast<double>(r[i]) * h.left[i]);
  }
  const int shift = 39 - std::ilogb(std::clamp(sum(magnitudes), 0x1p-900, 0x1p1000));
  std::vector<Level> b(r.size());
  for (std::size_t i = 0; i < r.size(); ++i) {
    b[i] = static_cast<Level>(std::ldexp(static_cast<double>(r[i]) * h.left[i], shift));
  }
  std::vector<T> z;
  for (const Level x : cycle_from(h, 0, b)) {
    z.push_back(static_cast<T>(std::ldexp(static_cast<double>(x), -shift) * h.right[z.size()]));
  }
  return z;
}

template <class T>
std::vector<T> cycle(const hierarchy& h, const std::vector<T>& r) {
  return h.fits_float ? cycle_in<float>(h, r) : cycle_in<double>(h, r);
}

}  // namespace model::multigrid
