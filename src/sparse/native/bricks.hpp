#pragma once

#include <sharded/core/config.hpp>

#include "sparse/native/grid_strides.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

// In a matrix from a grid, a row uses the rows of B that lie a line and a plane from its own. A
// block of threads that takes a brick of the grid, rather than consecutive rows, finds more of them
// in its SM's cache. And if the bricks are visited in strips, each through all the planes before
// the next, B is read from memory once rather than three times.
namespace sharded::detail::native {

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
    const auto room = [](std::uint32_t from, std::uint32_t to) {
      return static_cast<std::int32_t>(to - from);
    };
    const std::int32_t most = room(0, warp_rows_);
    if (strides_.plane == 0) {
      const std::uint32_t row = ((block * block_warps) + warp) * warp_rows_;
      return {row, std::min(most, room(row, rows_))};
    }
    const auto [piece, in_strip] = strip_bricks_.divide(block);
    const auto [strip, layer] = layers_.divide(piece);
    const auto [band, brick] = line_bricks_.divide((strip * strip_bricks_.value()) + in_strip);
    const std::uint32_t in_line = brick * warp_rows_;
    const std::uint32_t line = (band << lines_log2_) + (warp & lines_log2_);
    const std::uint32_t plane = ((layer * block_warps) + warp) >> lines_log2_;
    const std::uint32_t in_plane = (line * strides_.line) + in_line;
    const std::uint32_t row = (plane * strides_.plane) + in_plane;
    const std::int32_t of_line = std::min(most, room(in_line, strides_.line));
    const std::int32_t of_plane = std::min(room(in_plane, strides_.plane), room(row, rows_));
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

}  // namespace sharded::detail::native
