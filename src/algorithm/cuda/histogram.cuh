#pragma once

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>

namespace sharded::detail::device {

inline constexpr unsigned histogram_threads = 256;
inline constexpr unsigned histogram_items = 8;
inline constexpr std::size_t histogram_tile = std::size_t{histogram_threads} * histogram_items;
/// Up to this many bins, a block counts in shared memory first.
inline constexpr std::size_t histogram_shared_bins = 8192;

template <class Sample, class Binning>
__global__ void __launch_bounds__(histogram_threads)
    histogram_kernel(const Sample* samples, std::size_t count, const Binning bin_of,
                     unsigned long long* partials, std::size_t bins, std::size_t shared_bins) {
  extern __shared__ unsigned block_tallies[];  // NOLINT(*-redundant-declaration, *-non-const-*)
  for (std::size_t bin = threadIdx.x; bin < shared_bins; bin += histogram_threads) {
    block_tallies[bin] = 0;
  }
  __syncthreads();
  for (std::size_t first = (blockIdx.x * histogram_tile) + threadIdx.x; first < count;
       first += gridDim.x * histogram_tile) {
    Sample loaded[histogram_items];
#pragma unroll
    for (std::size_t k = 0; k < histogram_items; ++k) {
      const std::size_t i = first + (k * histogram_threads);
      loaded[k] = samples[i < count ? i : first];
    }
#pragma unroll
    for (std::size_t k = 0; k < histogram_items; ++k) {
      const std::size_t bin = first + (k * histogram_threads) < count ? bin_of(loaded[k]) : bins;
      if (bin < shared_bins) {
        atomicAdd(&block_tallies[bin], 1U);
      } else if (bin < bins) {
        atomicAdd(&partials[bin], 1ULL);
      }
    }
  }
  __syncthreads();
  for (std::size_t bin = threadIdx.x; bin < shared_bins; bin += histogram_threads) {
    if (block_tallies[bin] != 0) {
      atomicAdd(&partials[bin], static_cast<unsigned long long>(block_tallies[bin]));
    }
  }
}

/// `count` is not zero.
template <class Sample, class Binning>
void histogram(const device_launch& launch, const Sample* samples, std::size_t count,
               const Binning& bin_of, std::size_t* partials, std::size_t bins) {
  // No block may take more samples than its 32-bit partials can count.
  const std::size_t blocks =
      std::max(std::min(ceil_div(count, histogram_tile), 8 * launch.sm_count),
               ceil_div(count, std::size_t{1} << 31U));
  const std::size_t shared_bins = bins <= histogram_shared_bins ? bins : 0;
  // The backend asks for the last error when the task returns.
  static_cast<void>(cudaMemsetAsync(partials, 0, bins * sizeof(std::size_t), launch.stream));
  histogram_kernel<<<static_cast<unsigned>(blocks), histogram_threads,
                     shared_bins * sizeof(unsigned), launch.stream>>>(
      samples, count, bin_of, reinterpret_cast<unsigned long long*>(partials), bins, shared_bins);
}

}  // namespace sharded::detail::device
