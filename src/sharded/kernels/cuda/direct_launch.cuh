#pragma once

#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <array>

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

}  // namespace sharded::detail::device
