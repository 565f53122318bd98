#pragma once

#include "bench/sparse/measurement.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <span>

// The search for the best split of a matrix in two.
namespace sharded::bench {

/// The first row border that has at least this share of the nonzeros before it.
[[nodiscard]] inline std::size_t boundary_at(std::span<const std::int64_t> offsets, double share) {
  const std::int64_t entries = std::llround(share * static_cast<double>(offsets.back()));
  return static_cast<std::size_t>(std::ranges::lower_bound(offsets, entries) - offsets.begin());
}

[[nodiscard]] inline double share_before(std::span<const std::int64_t> offsets, std::size_t row) {
  return static_cast<double>(offsets[row]) / static_cast<double>(offsets.back());
}

[[nodiscard]] inline split_time fastest(std::span<const split_time> times) {
  return std::ranges::min(times, {}, &split_time::microseconds);
}

/// Times every 5% of the nonzeros, and then every 1% around the fastest. In order of share.
template <std::invocable<double> Time>
[[nodiscard]] std::vector<split_time> sweep_splits(const Time& time_at_share) {
  constexpr int coarse = 5;
  std::vector<split_time> times;
  const auto try_percent = [&](int percent) {
    const double share = percent / 100.0;
    times.push_back({share, time_at_share(share)});
  };
  for (int percent = coarse; percent < 100; percent += coarse) {
    try_percent(percent);
  }
  const auto centre = static_cast<int>(std::lround(100 * fastest(times).share));
  for (int step = 1; step < coarse; ++step) {
    try_percent(centre - step);
    try_percent(centre + step);
  }
  std::ranges::sort(times, {}, &split_time::share);
  return times;
}

}  // namespace sharded::bench
