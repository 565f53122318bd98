#pragma once

#include "spec/model/spmv.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <functional>
#include <limits>
#include <vector>

// The reductions of spec/reductions.md, one step at a time.
namespace model {

/// The constants of a 2-norm.
template <std::floating_point T>
struct squares {
  static constexpr T least = static_cast<T>(sizeof(T) == 4 ? 0x1p-80 : 0x1p-976);
  static constexpr T up = static_cast<T>(sizeof(T) == 4 ? 0x1p96 : 0x1p600);
};

/// The root over one or more terms.
template <class T, class Op>
T tree(std::vector<T> level, Op op) {
  while (level.size() > 1) {
    std::vector<T> above;
    for (std::size_t i = 0; i < level.size(); i += 2) {
      above.push_back(i + 1 < level.size() ? op(level[i], level[i + 1]) : level[i]);
    }
    level.swap(above);
  }
  return level.front();
}

template <class T, class Op>
T reduce(const std::vector<T>& terms, T init, Op op) {
  return terms.empty() ? init : op(init, tree(terms, op));
}

template <std::floating_point T>
T sum(const std::vector<T>& terms) {
  return terms.empty() ? T{0} : tree(terms, std::plus<T>());
}

template <std::floating_point T>
T dot(std::vector<T> x, const std::vector<T>& y) {
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] = times(x[i], y[i]);
  }
  return sum(x);
}

template <std::floating_point T>
T norm2(const std::vector<T>& x) {
  struct node {
    T plain;
    T up;
    T down;
  };
  const T up = squares<T>::up;
  const auto lowered = [up](T plain, T down) { return std::isinf(plain) ? down : plain / up / up; };
  std::vector<node> leaves;
  for (const T value : x) {
    const T plain = times(value, value);
    leaves.push_back(
        {plain, times(value * up, value * up), lowered(plain, times(value / up, value / up))});
  }
  const node root = reduce(leaves, node{}, [&](node a, node b) {
    return node{a.plain + b.plain, a.up + b.up, lowered(a.plain + b.plain, a.down + b.down)};
  });
  if (root.plain < squares<T>::least) {
    return std::sqrt(root.up) / up;
  }
  return std::isinf(root.plain) ? std::sqrt(root.down) * up : std::sqrt(root.plain);
}

template <class T>
bool comes_before(T a, T b) {
  return a < b || (a == b && std::signbit(a) && !std::signbit(b));
}

template <class T>
T min(const std::vector<T>& values) {
  using limits = std::numeric_limits<T>;
  T least = limits::has_infinity ? limits::infinity() : limits::max();
  for (const T value : values) {
    least = std::isnan(value) || comes_before(value, least) ? value : least;
  }
  return least;
}

template <class T>
T max(const std::vector<T>& values) {
  using limits = std::numeric_limits<T>;
  T greatest = limits::has_infinity ? static_cast<T>(-limits::infinity()) : limits::min();
  for (const T value : values) {
    greatest = std::isnan(value) || comes_before(greatest, value) ? value : greatest;
  }
  return greatest;
}

template <std::integral Bound>
std::size_t bin_of(Bound x, Bound lower, Bound upper, std::size_t bins) {
  return static_cast<std::size_t>((__int128_t{x} - lower) * bins / (__int128_t{upper} - lower));
}

inline std::size_t bin_of(double x, double lower, double upper, std::size_t bins) {
  const auto count = static_cast<double>(bins);
  const double scale = std::isinf((upper - lower) * count) ? 0x1p-66 : 1;
  const double origin = times(lower, scale);
  const double bin = (times(x, scale) - origin) * count / (times(upper, scale) - origin);
  return std::min(static_cast<std::size_t>(bin), bins - 1);
}

/// `Bound` is double, or an integer type that holds every sample.
template <class T, class Bound>
std::vector<std::size_t> histogram_even(const std::vector<T>& samples, Bound lower, Bound upper,
                                        std::size_t bins) {
  std::vector<std::size_t> counts(bins);
  for (const T sample : samples) {
    // NOLINTNEXTLINE(*-signed-char-misuse, cert-str34-c): a sample is a number.
    if (const auto x = static_cast<Bound>(sample); lower <= x && x < upper) {
      ++counts.at(bin_of(x, lower, upper, bins));
    }
  }
  return counts;
}

}  // namespace model
