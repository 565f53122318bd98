#pragma once

#include "bench/support/statistics.hpp"

#include <chrono>
#include <cstddef>
#include <functional>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Times calls that block, by the host's clock.
namespace sharded::bench {

/// The median, after a run to warm up.
[[nodiscard]] inline double call_microseconds(const std::function<void()>& call,
                                              std::size_t samples) {
  call();
  std::vector<double> times(samples);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    call();
    time =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  return median(times);
}

/// One way to solve a system from zero.
struct contender {
  std::string name;
  std::function<std::size_t(std::size_t limit)> solve;  ///< Blocks, and returns the iterations.
  std::function<std::vector<double>()> solution;
};

[[nodiscard]] inline double solve_microseconds(const contender& who, std::size_t limit,
                                               std::size_t samples) {
  return call_microseconds([&] { who.solve(limit); }, samples);
}

/// From the difference between a long and a short solve.
[[nodiscard]] inline double iteration_microseconds(const contender& who, std::size_t few,
                                                   std::size_t many) {
  return (solve_microseconds(who, many, 5) - solve_microseconds(who, few, 5)) /
         static_cast<double>(many - few);
}

/// Prints the verdict on a geometric mean, and on the minimum if that has a `least`.
[[nodiscard]] inline bool meets(std::string_view label, std::span<const double> speedups,
                                double target, double least = 0) {
  const double mean = geometric_mean(speedups);
  const bool met = mean >= target && std::ranges::min(speedups) >= least;
  std::cout << "- " << label << ": geometric mean " << mean << "x, minimum "
            << std::ranges::min(speedups) << "x\n  target of " << target << 'x';
  if (least != 0) {
    std::cout << ", and none under " << least << 'x';
  }
  std::cout << ": " << (met ? "met" : "MISSED") << '\n';
  return met;
}

}  // namespace sharded::bench
