#pragma once

#include "cuda/gpu_place.hpp"
#include "runtime/backend.hpp"

#include <memory>
#include <mutex>
#include <vector>

// Events, streams, and the graphs that are captured from streams. The contracts are those of
// `backend`.
namespace sharded::detail::gpu {

class gpu_event final : public event_handle {
 public:
  gpu_event(CUcontext primary, event_timing timing);
  ~gpu_event() override;

  [[nodiscard]] CUcontext primary() const noexcept { return primary_; }
  [[nodiscard]] cudaEvent_t get() const noexcept { return event_; }
  [[nodiscard]] bool finished() const;
  void synchronize() const;

 private:
  CUcontext primary_;
  cudaEvent_t event_ = nullptr;
};

/// The unfinished work of destroyed streams. Its destructor waits for that work, because a green
/// context must not be destroyed under it.
class stream_drain {
 public:
  stream_drain() = default;
  stream_drain(const stream_drain&) = delete;
  stream_drain& operator=(const stream_drain&) = delete;
  ~stream_drain();

  void add(CUcontext primary, cudaStream_t stream);

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<gpu_event>> ends_;
};

class gpu_stream final : public stream_handle {
 public:
  /// Takes over a new stream of the place.
  gpu_stream(cudaStream_t made, const gpu_place& where, stream_drain& drain) noexcept;
  /// The caller's stream. `where` may be null.
  gpu_stream(cudaStream_t borrowed, CUcontext primary, const gpu_place* where) noexcept;
  ~gpu_stream() override;

  [[nodiscard]] std::optional<native_stream> native() const noexcept override { return stream_; }
  [[nodiscard]] bool can_capture() const noexcept override;
  [[nodiscard]] cudaStream_t get() const noexcept { return stream_; }
  [[nodiscard]] CUcontext primary() const noexcept { return primary_; }
  /// Throws if the stream was borrowed without a place.
  [[nodiscard]] const gpu_place& where() const;

 private:
  cudaStream_t stream_;
  CUcontext primary_;
  const gpu_place* where_;
  stream_drain* drain_ = nullptr;  ///< Null when borrowed.
};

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
