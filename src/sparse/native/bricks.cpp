#include "sparse/native/bricks.hpp"

#include <sharded/detail/core/checks.hpp>

namespace sharded::detail::native {

row_order::row_order(std::size_t rows, std::uint32_t warp_rows, grid_strides strides,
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
