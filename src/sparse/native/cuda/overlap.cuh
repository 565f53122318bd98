#pragma once

#include <sharded/detail/runtime/task.hpp>

#include <cuda_runtime.h>

#include <cstddef>

// From compute capability 9.0, a kernel can start while the one before it in its stream finishes.
// It may read its plan at once, and must call `await_stream` before it touches anything else.
namespace sharded::detail::native {

enum class start : bool { in_turn, early };

/// The code decides, not the device: a GPU may run a kernel compiled for an older one, which has no
/// wait in it.
template <class... Parameters>
[[nodiscard]] start earliest_start(void (*kernel)(Parameters...)) {
  cudaFuncAttributes compiled{};
  cudaFuncGetAttributes(&compiled, kernel);
  return compiled.ptxVersion >= 90 ? start::early : start::in_turn;
}

/// Returns when all earlier work in the stream is done and visible, and lets the next kernel start.
__device__ __forceinline__ void await_stream() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" : : : "memory");
#endif
}

struct launch_shape {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
};

/// The backend reports a failure, from the last error.
template <class... Parameters, class... Arguments>
void launch_kernel(void (*kernel)(Parameters...), const launch_shape& shape, native_stream on,
                   start when, const Arguments&... arguments) {
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{shape.grid, shape.block, shape.shared_bytes,
                                  on,         &early,      when == start::early ? 1U : 0U};
  static_cast<void>(cudaLaunchKernelEx(&config, kernel, arguments...));
}

}  // namespace sharded::detail::native
