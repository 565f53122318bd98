#pragma once

#include "runtime/backend.hpp"

#include <cuda_runtime_api.h>

namespace sharded::detail {

/// Lets this thread allocate and wait without invalidating a graph capture on an unrelated stream.
/// It needs a current context, or CUDA binds device 0's to the thread.
class relaxed_scope {
 public:
  relaxed_scope() noexcept { exchange(); }
  relaxed_scope(const relaxed_scope&) = delete;
  relaxed_scope& operator=(const relaxed_scope&) = delete;
  ~relaxed_scope() { exchange(); }

 private:
  void exchange() noexcept {
    if (wanted_ && cudaThreadExchangeStreamCaptureMode(&mode_) != cudaSuccess) {
      static_cast<void>(cudaGetLastError());
    }
  }

  bool wanted_ = !unrelaxed_scope::on_this_thread();
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace sharded::detail
