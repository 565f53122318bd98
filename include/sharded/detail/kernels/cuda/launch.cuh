#pragma once

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/operators.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstddef>

namespace sharded::detail::device {

/// A kernel that is launched by the driver itself. The runtime's `<<<…>>>` adds about a tenth to
/// the host's time for a launch, which is all that a small elementwise call takes.
template <class... Parameters>
class direct_kernel {
 public:
  explicit direct_kernel(void (*kernel)(Parameters...)) noexcept {
    void* entry = nullptr;
    if (cudaGetKernel(&kernel_, reinterpret_cast<const void*>(kernel)) == cudaSuccess &&
        cudaGetDriverEntryPointByVersion("cuLaunchKernel", &entry, 4000, cudaEnableLegacyStream,
                                         nullptr) == cudaSuccess) {
      launch_ = reinterpret_cast<PFN_cuLaunchKernel_v4000>(entry);
    } else {
      static_cast<void>(cudaGetLastError());
    }
  }

  /// False if nothing was launched. The runtime's launch can then be tried, and says what is wrong.
  [[nodiscard]] bool launch(unsigned blocks, unsigned threads, cudaStream_t stream,
                            const Parameters&... arguments) const noexcept {
    // The driver only reads them. NOLINTNEXTLINE(*-const-cast)
    std::array<void*, sizeof...(Parameters)> addresses{const_cast<Parameters*>(&arguments)...};
    // A CUkernel belongs to no context, so it runs in the stream's.
    return launch_ != nullptr &&
           launch_(reinterpret_cast<CUfunction>(kernel_), blocks, 1, 1, threads, 1, 1, 0, stream,
                   addresses.data(), nullptr) == CUDA_SUCCESS;
  }

 private:
  cudaKernel_t kernel_ = nullptr;
  PFN_cuLaunchKernel_v4000 launch_ = nullptr;
};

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

inline constexpr std::size_t max_index_blocks = std::size_t{1} << 30U;

/// Enqueues `body(i)` for each i below `count`.
template <class Body>
void for_each_index(const device_launch& launch, std::size_t count, const Body& body,
                    std::size_t max_blocks = max_index_blocks) {
  if (count != 0) {
    const auto blocks =
        static_cast<unsigned>(std::min(ceil_div(count, index_block_threads), max_blocks));
    for_each_index_kernel<<<blocks, index_block_threads, 0, launch.stream>>>(count, body);
  }
}

}  // namespace sharded::detail::device
