#pragma once

#include <sharded/core/checked.hpp>
#include <sharded/kernels/operators.hpp>
#include <sharded/seam/task.hpp>

#include <algorithm>
#include <cstddef>

namespace sharded::detail::device {

inline constexpr unsigned index_block_threads = 256;

// The body is called straight from device-only code. Through a __host__ __device__ adaptor, a
// host-only callable would compile to an empty kernel instead of failing.
template <class Body>
__global__ void __launch_bounds__(index_block_threads)
    for_each_index_kernel(std::size_t count, const Body body) {
  const std::size_t stride = std::size_t{gridDim.x} * index_block_threads;
  for (std::size_t i = (std::size_t{blockIdx.x} * index_block_threads) + threadIdx.x; i < count;
       i += stride) {
    call_in_kernel(body, i);
  }
}

/// Enqueues `body(i)` for each i below `count`.
template <class Body>
void for_each_index(const device_launch& launch, std::size_t count, const Body& body) {
  constexpr std::size_t max_blocks = std::size_t{1} << 30U;
  if (count != 0) {
    const auto blocks =
        static_cast<unsigned>(std::min(ceil_div(count, index_block_threads), max_blocks));
    for_each_index_kernel<<<blocks, index_block_threads, 0, launch.stream>>>(count, body);
  }
}

}  // namespace sharded::detail::device
