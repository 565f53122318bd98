#pragma once

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/difference_tiles.hpp>
#include <sharded/detail/kernels/operators.hpp>
#include <sharded/detail/kernels/workspace.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <cstddef>

namespace sharded::detail::device {

template <class T, class Operator>
__global__ void __launch_bounds__(difference_threads)
    difference_kernel(const difference_tiles<T, device_call<Operator>> at) {
  constexpr unsigned items = difference_items<T>;
  const std::size_t first = (blockIdx.x * difference_tile<T>)+threadIdx.x;
  uninitialized<T, items> results;
#pragma unroll
  for (std::size_t k = 0; k < items; ++k) {
    // Past the end it repeats the last element, so that no branch holds up the loads.
    results.data()[k] = at.result(::min(first + (k * difference_threads), at.count - 1));
  }
  __syncthreads();
#pragma unroll
  for (std::size_t k = 0; k < items; ++k) {
    if (const std::size_t i = first + (k * difference_threads); i < at.count) {
      at.out[i] = results.data()[k];
    }
  }
}

template <class T, class Operator>
void differences(const device_launch& launch, const difference_tiles<T, Operator>& at) {
  const auto blocks = static_cast<unsigned>(ceil_div(at.count, difference_tile<T>));
  difference_kernel<T, Operator><<<blocks, difference_threads, 0, launch.stream>>>(
      {at.in, at.out, at.count, at.previous, at.borders, {at.op}});
}

}  // namespace sharded::detail::device
