#pragma once

#include "spec/model/spmv.hpp"

#include <cstddef>
#include <type_traits>
#include <vector>

namespace model {

/// `function(i)` for each i in turn.
template <class Function>
auto tabulate(std::size_t count, Function function) {
  std::vector<std::invoke_result_t<Function, std::size_t>> out;
  out.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    out.push_back(function(i));
  }
  return out;
}

template <class T>
std::vector<T> sequence(std::size_t count, T first, T step) {
  return tabulate(count, [=](std::size_t i) -> T {
    if constexpr (std::is_floating_point_v<T>) {
      return first + times(step, static_cast<T>(i));
    } else {
      const auto wrapped = static_cast<std::size_t>(first) + (static_cast<std::size_t>(step) * i);
      return static_cast<T>(wrapped);
    }
  });
}

template <class T>
std::vector<T> axpby(T alpha, const std::vector<T>& x, T beta, const std::vector<T>& y) {
  return tabulate(x.size(), [&](std::size_t i) -> T {
    return beta == 0 ? times(alpha, x[i]) : times(alpha, x[i]) + times(beta, y[i]);
  });
}

}  // namespace model
