#pragma once

#include "cuda/handles.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace sharded::detail::gpu {

/// The last free on each stream. A pool can hand memory back only once the host has waited for its
/// free, and by then the stream may be destroyed or capturing. Thread-safe.
class pending_frees {
 public:
  /// Comes after a free on a stream that is not capturing, with its context current.
  void note(const gpu_stream& on);
  /// Blocks until the frees so far have finished.
  void await();

 private:
  std::mutex mutex_;
  std::map<std::pair<CUcontext, cudaStream_t>, std::shared_ptr<gpu_event>> last_;
};

}  // namespace sharded::detail::gpu
