#include <sharded/core/checked.hpp>
#include <sharded/sparse/native/strips.hpp>

#include <algorithm>
#include <cstdlib>

namespace sharded::detail::native {

std::size_t plane_rows_of(std::vector<std::int32_t> spans) {
  if (spans.empty()) {
    return 0;
  }
  std::ranges::sort(spans);
  const std::int32_t median = spans[spans.size() / 2];
  const auto agreeing = std::ranges::count_if(
      spans, [median](std::int32_t span) { return std::abs(span - median) <= median / 64; });
  return 2 * agreeing > std::ssize(spans) ? static_cast<std::size_t>(median) / 2 : 0;
}

block_order order_blocks(std::size_t rows, std::size_t block_rows, std::size_t plane_rows,
                         std::size_t row_bytes) {
  // Three strips of B and as many of C, for each of two places, then take under half of a 50 MB L2.
  constexpr std::size_t strip_bytes = std::size_t{3} << 19U;
  constexpr std::size_t fewest_planes = 3;
  const auto narrow = [](std::size_t count) { return static_cast<std::uint32_t>(count); };
  const std::size_t blocks = ceil_div(rows, block_rows);
  const std::size_t plane_bytes = plane_rows * row_bytes;
  if (plane_bytes <= 2 * strip_bytes || rows < fewest_planes * plane_rows) {
    return {.plane_blocks = narrow(blocks), .strip_blocks = narrow(blocks), .planes = 1};
  }
  const std::size_t plane_blocks = (plane_rows + (block_rows / 2)) / block_rows;
  return {.plane_blocks = narrow(plane_blocks),
          .strip_blocks = narrow(ceil_div(plane_blocks, ceil_div(plane_bytes, strip_bytes))),
          .planes = narrow(ceil_div(blocks, plane_blocks))};
}

}  // namespace sharded::detail::native
