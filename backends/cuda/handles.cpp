#include "cuda/handles.hpp"

#include <sharded/detail/core/checks.hpp>

#include "cuda/scopes.hpp"

namespace sharded::detail::gpu {

gpu_event::gpu_event(CUcontext primary, event_timing timing) : primary_(primary) {
  const context_scope scope(primary_);
  const unsigned flags = timing == event_timing::on ? cudaEventDefault : cudaEventDisableTiming;
  check(cudaEventCreateWithFlags(&event_, flags), "event", "cudaEventCreate");
}

gpu_event::~gpu_event() {
  const context_scope scope(primary_);
  ignore(cudaEventDestroy(event_));
}

bool gpu_event::finished() const {
  const unsafe_call_scope scope(primary_);
  const cudaError_t status = cudaEventQuery(event_);
  if (status == cudaErrorNotReady) {
    return false;
  }
  check(status, "event", "cudaEventQuery");
  return true;
}

void gpu_event::synchronize() const {
  const unsafe_call_scope scope(primary_);
  check(cudaEventSynchronize(event_), "sync", "earlier work on the GPU");
}

pinned_block::pinned_block(CUcontext primary, std::size_t bytes, std::string_view call)
    : primary_(primary) {
  const unsafe_call_scope scope(primary_);
  check(cudaHostAlloc(&data_, bytes, cudaHostAllocPortable | cudaHostAllocMapped), call,
        "cudaHostAlloc");
}

pinned_block::~pinned_block() {
  const unsafe_call_scope scope(primary_);
  ignore(cudaFreeHost(data_));
}

stream_drain::~stream_drain() {
  for (const auto& end : ends_) {
    const unsafe_call_scope scope(end->primary());
    ignore(cudaEventSynchronize(end->get()));
  }
}

void stream_drain::add(CUcontext primary, cudaStream_t stream) {
  auto end = std::make_unique<gpu_event>(primary, event_timing::off);
  check(cudaEventRecord(end->get(), stream), "stream", "cudaEventRecord");
  const std::scoped_lock lock(mutex_);
  ends_.push_back(std::move(end));
  std::erase_if(ends_,
                [](const auto& earlier) { return cudaEventQuery(earlier->get()) == cudaSuccess; });
}

gpu_stream::gpu_stream(cudaStream_t made, const gpu_place& where, stream_drain& drain) noexcept
    : stream_(made), primary_(where.primary()), where_(&where), drain_(&drain) {}

gpu_stream::gpu_stream(cudaStream_t borrowed, CUcontext primary, const gpu_place* where) noexcept
    : stream_(borrowed), primary_(primary), where_(where) {}

gpu_stream::~gpu_stream() {
  if (drain_ == nullptr) {
    return;
  }
  const unsafe_call_scope scope(primary_);
  try {
    drain_->add(primary_, stream_);
  } catch (const std::exception&) {
    ignore(cudaStreamSynchronize(stream_));
  }
  ignore(cudaStreamDestroy(stream_));
}

bool gpu_stream::can_capture() const noexcept {
  return stream_ != nullptr && stream_ != cudaStreamLegacy;
}

const gpu_place& gpu_stream::where() const {
  if (where_ == nullptr) {
    refuse("stream", "this cudaStream_t has no place; give it one with borrow_stream");
  }
  return *where_;
}

}  // namespace sharded::detail::gpu
