#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

// Each takes at least one number.
namespace sharded::bench {

[[nodiscard]] inline double geometric_mean(std::span<const double> values) {
  double logs = 0;
  for (const double value : values) {
    logs += std::log(value);
  }
  return std::exp(logs / static_cast<double>(values.size()));
}

/// Of an even count, the larger of the middle two.
[[nodiscard]] inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace sharded::bench
