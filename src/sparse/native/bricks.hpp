#pragma once

#include <sharded/core/config.hpp>
#include <sharded/detail/core/checks.hpp>

#include "sparse/native/arithmetic.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

// Recognizes a matrix from a grid by the columns of some of its rows, and orders the rows of an
// SpMM to suit.
//
// In such a matrix, a row uses the rows of B that lie a line and a plane from its own. A block of
// threads that takes a brick of the grid, rather than consecutive rows, finds more of them in its
// SM's cache. And if the bricks are visited in strips, each through all the planes before the
// next, B is read from memory once rather than three times.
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

/// Divides numbers below 2^31 by a multiplication.
class divisor {
 public:
  struct result {
    std::uint32_t quotient;
    std::uint32_t remainder;
  };

  explicit divisor(std::size_t value = 1) noexcept
      : value_(static_cast<std::uint32_t>(value)),
        shift_(31 + static_cast<std::uint32_t>(std::bit_width(value - 1))),
        factor_(static_cast<std::uint32_t>(((std::uint64_t{1} << shift_) + value - 1) / value)) {}

  [[nodiscard]] SHARDED_FN std::uint32_t value() const noexcept { return value_; }
  [[nodiscard]] SHARDED_FN result divide(std::uint32_t number) const noexcept {
    const auto quotient = static_cast<std::uint32_t>(std::uint64_t{number} * factor_ >> shift_);
    return {quotient, number - (quotient * value_)};
  }

 private:
  std::uint32_t value_;
  std::uint32_t shift_;
  std::uint32_t factor_;
};

/// Consecutive rows. There are none if `count` is not positive.
struct row_span {
  std::uint32_t first;
  std::int32_t count;
};

/// Which rows each warp of each block takes. Every row is taken once.
class row_order {
 public:
  /// A brick is two lines in each of two planes, or four lines of a flat grid.
  static constexpr std::uint32_t block_warps = 4;

  /// For warps that take up to `warp_rows` rows, and use `row_bytes` of each row of B.
  row_order(std::size_t rows, std::uint32_t warp_rows, grid_strides strides,
            std::size_t row_bytes) noexcept;

  [[nodiscard]] std::size_t blocks() const noexcept { return blocks_; }
  [[nodiscard]] std::size_t strips() const noexcept {
    return strides_.plane == 0 ? 0 : blocks_ / strip_bricks_.value() / layers_.value();
  }

  [[nodiscard]] SHARDED_FN row_span span(std::uint32_t block, std::uint32_t warp) const noexcept {
    // The differences may wrap, but stay within an int of zero.
    const auto distance = [](std::uint32_t from, std::uint32_t to) {
      return static_cast<std::int32_t>(to - from);
    };
    const std::int32_t most = distance(0, warp_rows_);
    if (strides_.plane == 0) {
      const std::uint32_t row = ((block * block_warps) + warp) * warp_rows_;
      return {row, std::min(most, distance(row, rows_))};
    }
    const auto [piece, in_strip] = strip_bricks_.divide(block);
    const auto [strip, layer] = layers_.divide(piece);
    const auto [band, brick] = line_bricks_.divide((strip * strip_bricks_.value()) + in_strip);
    const std::uint32_t in_line = brick * warp_rows_;
    const std::uint32_t line = (band << lines_log2_) + (warp & lines_log2_);
    const std::uint32_t plane = ((layer * block_warps) + warp) >> lines_log2_;
    const std::uint32_t in_plane = (line * strides_.line) + in_line;
    const std::uint32_t row = (plane * strides_.plane) + in_plane;
    const std::int32_t of_line = std::min(most, distance(in_line, strides_.line));
    const std::int32_t of_plane =
        std::min(distance(in_plane, strides_.plane), distance(row, rows_));
    return {row, std::min(of_line, of_plane)};
  }

 private:
  std::uint32_t rows_;
  std::uint32_t warp_rows_;
  std::size_t blocks_;
  grid_strides strides_{};        ///< Zero if the rows are taken in order.
  std::uint32_t lines_log2_ = 0;  ///< Of a brick, in each of its planes: 0 or 1.
  divisor line_bricks_;
  divisor strip_bricks_;
  divisor layers_;  ///< Of bricks, through the planes.
};

inline row_order::row_order(std::size_t rows, std::uint32_t warp_rows, grid_strides strides,
                            std::size_t row_bytes) noexcept
    : rows_(static_cast<std::uint32_t>(rows)),
      warp_rows_(warp_rows),
      blocks_(ceil_div(rows, std::size_t{warp_rows} * block_warps)) {
  // Three strips of B and as many of C, for each of two places, then take under half of a 50 MB L2.
  constexpr std::size_t strip_bytes = std::size_t{3} << 19U;
  // With fewer, or with shorter lines, too many warps would lie beyond the grid's faces.
  constexpr std::size_t fewest_planes = 8;
  if (strides.plane == 0 || rows < fewest_planes * strides.plane) {
    return;
  }
  strides_ = {.line = std::min(strides.line, strides.plane), .plane = strides.plane};
  if (strides_.line < 2 * warp_rows) {
    strides_.line = strides.plane;
  }
  if (strides_.line < 2 * warp_rows) {
    strides_ = {};
    return;
  }
  lines_log2_ = strides_.line == strides_.plane ? 0 : 1;
  const std::size_t planes = block_warps >> lines_log2_;
  line_bricks_ = divisor(ceil_div(strides_.line, warp_rows));
  const std::size_t bricks =
      line_bricks_.value() * ceil_div(strides_.plane, std::size_t{strides_.line} << lines_log2_);
  strip_bricks_ =
      divisor(ceil_div(bricks, ceil_div(planes * strides_.plane * row_bytes, strip_bytes)));
  layers_ = divisor(ceil_div(rows, planes * strides_.plane));
  blocks_ = round_up(bricks, strip_bricks_.value()) * layers_.value();
}

}  // namespace sharded::detail::native
