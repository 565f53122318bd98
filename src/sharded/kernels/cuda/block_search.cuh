#pragma once

#include <sharded/core/checked.hpp>

#include <cstddef>

namespace sharded::detail::device {

inline constexpr unsigned search_threads = 512;

/// `first_failing` below `size`, by a whole block of `search_threads`. Each round tries an index a
/// thread, since a search is all latency.
template <class Test>
__device__ std::size_t block_first_failing(std::size_t size, const Test& holds) {
  std::size_t low = 0;
  std::size_t high = size;
  while (low < high) {
    const std::size_t step = ceil_div(high - low, search_threads);
    const std::size_t index = low + (threadIdx.x * step);
    const auto passed = static_cast<std::size_t>(__syncthreads_count(index < high && holds(index)));
    high = ::min(high, low + (passed * step));
    low = passed == 0 ? low : low + ((passed - 1) * step) + 1;
  }
  return low;
}

}  // namespace sharded::detail::device
