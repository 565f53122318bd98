#pragma once

#include "cuda/handles.hpp"
#include "runtime/backend.hpp"

#include <memory>

// Capture and graphs. The contracts are those of `backend`.
namespace sharded::detail::gpu {

/// Needs a current context.
[[nodiscard]] capture_state ask_stream(cudaStream_t stream);

void begin_stream_capture(const gpu_stream& stream, capture_mode mode);
void attach_to_capture(const gpu_stream& stream, std::shared_ptr<const void> token);

class gpu_graph final : public graph_handle {
 public:
  /// Ends the stream's capture, and instantiates it.
  explicit gpu_graph(const gpu_stream& origin);
  ~gpu_graph() override;

  void launch(const gpu_stream& on, std::string_view call) const;

 private:
  CUcontext primary_;
  cudaGraphExec_t executable_ = nullptr;
  bool allocates_ = false;
};

}  // namespace sharded::detail::gpu
