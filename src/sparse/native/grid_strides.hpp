#pragma once

#include "sparse/native/arithmetic.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

// Recognizes a matrix from a grid by the columns of some of its rows.
namespace sharded::detail::native {

/// The rows from a point of a grid to its neighbours. On a flat grid the two are equal, and they
/// are zero if the matrix is not from a grid.
struct grid_strides {
  std::uint32_t line = 0;
  std::uint32_t plane = 0;

  bool operator==(const grid_strides&) const = default;
};

/// What more than half of the samples say, or zero.
[[nodiscard]] inline grid_strides agreed_strides(std::span<const grid_strides> samples) noexcept {
  const auto most = std::ranges::find_if(samples, [samples](const grid_strides& one) {
    return 2 * std::ranges::count(samples, one) > std::ssize(samples);
  });
  return most == samples.end() ? grid_strides{} : *most;
}

/// Sets `found[i]` to what the ith sampled row says.
struct sample_strides {
  static constexpr std::size_t samples = 127;

  std::size_t rows;
  const std::int32_t* offsets;
  const std::int32_t* colinds;
  grid_strides* found;

  SHARDED_FN void operator()(std::size_t i) const noexcept {
    // Golden-ratio steps, which cannot all land on the faces of a grid.
    const std::size_t row = (((i + 1) * 2654435769U) & 0xFFFFFFFFU) * rows >> 32U;
    range group = within(row, {0, INT32_MAX});
    const std::uint32_t plane = narrow(row, group);
    const std::uint32_t line = plane == 0 ? 0 : narrow(row, group);
    found[i] = {.line = line == 0 ? plane : line, .plane = plane};
  }

 private:
  struct range {
    std::int64_t low;
    std::int64_t high;
  };

  /// If the group's columns lie in three groups, it becomes the middle one, and the distance from
  /// that to the last is returned. Otherwise zero is.
  SHARDED_FN std::uint32_t narrow(std::size_t row, range& group) const noexcept {
    constexpr std::int64_t least_gap = 8;
    const std::int64_t quarter = (group.high - group.low) / 4;
    const range last = within(row, {group.high - quarter, group.high});
    group = within(row, {group.low + quarter + 1, group.high - quarter - 1});
    return group.low > group.high || last.low - group.high < least_gap
               ? 0
               : static_cast<std::uint32_t>((last.low + last.high - group.low - group.high) / 2);
  }

  /// The least and greatest of a short row's columns within the bounds. Reversed if it has none.
  [[nodiscard]] SHARDED_FN range within(std::size_t row, range bounds) const noexcept {
    range seen{INT32_MAX, -1};
    const std::int32_t length = offsets[row + 1] - offsets[row];
    for (std::int32_t k = 0; length <= int{max_sequential_row} && k < length; ++k) {
      const std::int64_t column = colinds[offsets[row] + k];
      if (column >= bounds.low && column <= bounds.high) {
        seen = {std::min(seen.low, column), std::max(seen.high, column)};
      }
    }
    return seen;
  }
};

}  // namespace sharded::detail::native
