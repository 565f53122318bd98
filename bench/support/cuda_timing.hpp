#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace sharded::bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
  }
}

/// Owns a handle of a C library.
template <class Handle>
using owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

[[nodiscard]] inline owned<cudaStream_t> make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

[[nodiscard]] inline owned<cudaEvent_t> make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  return {event, cudaEventDestroy};
}

/// What `enqueue` puts on `stream`, as a graph. The capture is ended even if it throws.
[[nodiscard]] inline owned<cudaGraphExec_t> capture_stream(cudaStream_t stream,
                                                           const std::function<void()>& enqueue) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  std::exception_ptr failure;
  try {
    enqueue();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t recorded = nullptr;
  const cudaError_t ending = cudaStreamEndCapture(stream, &recorded);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(recorded, cudaGraphDestroy);
  if (failure) {
    std::rethrow_exception(failure);
  }
  check(ending);
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, recorded, 0));
  return {executable, cudaGraphExecDestroy};
}

/// Microseconds for one call: the median of several samples, after one to warm up. `enqueue(n)`
/// puts n calls back to back, which begin after what is on `stream` and end before what follows.
[[nodiscard]] inline double median_microseconds(cudaStream_t stream,
                                                const std::function<void(int)>& enqueue,
                                                int calls = 20, std::size_t samples = 7) {
  const owned<cudaEvent_t> start = make_event();
  const owned<cudaEvent_t> stop = make_event();
  std::vector<float> milliseconds(samples);
  enqueue(calls);
  for (float& sample : milliseconds) {
    check(cudaEventRecord(start.get(), stream));
    enqueue(calls);
    check(cudaEventRecord(stop.get(), stream));
    check(cudaEventSynchronize(stop.get()));
    check(cudaEventElapsedTime(&sample, start.get(), stop.get()));
  }
  std::ranges::sort(milliseconds);
  return static_cast<double>(milliseconds[milliseconds.size() / 2]) * 1e3 / calls;
}

}  // namespace sharded::bench
