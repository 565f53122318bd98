#pragma once

#include "cuda/gpu_place.hpp"
#include "runtime/backend.hpp"

#include <memory>
#include <mutex>
#include <vector>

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

class pinned_block final : public host_block {
 public:
  pinned_block(CUcontext primary, std::size_t bytes, std::string_view call);
  ~pinned_block() override;

  [[nodiscard]] std::byte* data() const noexcept override { return static_cast<std::byte*>(data_); }

 private:
  CUcontext primary_;
  void* data_ = nullptr;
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

}  // namespace sharded::detail::gpu
