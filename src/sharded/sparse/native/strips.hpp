#pragma once

#include <sharded/core/config.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

// In a matrix from a grid, a row uses rows of B that lie a whole plane before and after its own. If
// a few planes of B do not fit in the cache, it is read from memory three times. Cutting the planes
// into strips, and finishing one strip through all the planes before the next, reads it once.
namespace sharded::detail::native {

/// The order in which a kernel visits its blocks of rows.
struct block_order {
  std::uint32_t plane_blocks;
  std::uint32_t strip_blocks;
  std::uint32_t planes;

  /// How many turns there are. A few may find no block.
  [[nodiscard]] std::size_t turns() const noexcept {
    return (std::size_t{plane_blocks} + strip_blocks - 1) / strip_blocks * strip_blocks * planes;
  }

  /// The block of a turn, or one past every block.
  [[nodiscard]] SHARDED_FN std::uint32_t block(std::uint32_t turn) const noexcept {
    if (planes == 1) {
      return turn;
    }
    const std::uint32_t piece = turn / strip_blocks;
    const std::uint32_t in_plane = (piece / planes * strip_blocks) + (turn % strip_blocks);
    return in_plane < plane_blocks ? (piece % planes * plane_blocks) + in_plane
                                   : planes * plane_blocks;
  }
};

/// The rows of a plane, from how many columns some sampled rows span. Zero if they do not agree.
[[nodiscard]] std::size_t plane_rows_of(std::vector<std::int32_t> spans);

/// The order for blocks of `block_rows` rows, when a block uses `row_bytes` of each row of B.
[[nodiscard]] block_order order_blocks(std::size_t rows, std::size_t block_rows,
                                       std::size_t plane_rows, std::size_t row_bytes);

}  // namespace sharded::detail::native
