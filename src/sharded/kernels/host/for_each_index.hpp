#pragma once

#include <sharded/core/checked.hpp>
#include <sharded/seam/task.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>

namespace sharded::detail::host {

/// Calls `body(i)` once for each i below `count`, in the order that the launch's seed picks.
///
/// Blocks of indices are visited with a random stride, each from a random start and in a random
/// direction. That breaks any reliance on order, and still walks memory almost sequentially.
template <class Body>
void for_each_index(const host_launch& launch, std::size_t count, const Body& body) {
  constexpr std::size_t block_size = 1024;
  std::uint64_t state = launch.index_seed;
  const auto draw = [&state](std::size_t bound) -> std::size_t {
    if (state == 0) {
      return 0;
    }
    state = (state * 6364136223846793005U) + 1442695040888963407U;
    return (state >> 24U) % bound;
  };

  const std::size_t blocks = ceil_div(count, block_size);
  if (blocks == 0) {
    return;
  }
  std::size_t stride = 1 + draw(blocks);
  while (std::gcd(stride, blocks) != 1) {
    ++stride;
  }
  std::size_t block = draw(blocks);
  for (std::size_t visited = 0; visited < blocks; ++visited) {
    const std::size_t first = block * block_size;
    const std::size_t size = std::min(block_size, count - first);
    const std::size_t start = draw(size);
    const bool descending = draw(2) == 1;
    for (std::size_t step = 0; step < size; ++step) {
      const std::size_t turned = start + step < size ? start + step : start + step - size;
      body(first + (descending ? size - 1 - turned : turned));
    }
    block = (block + stride) % blocks;
  }
}

}  // namespace sharded::detail::host
