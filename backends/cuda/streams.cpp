#include "cuda/streams.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <utility>
#include <vector>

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
    refuse("stream",
           "this cudaStream_t is not tied to a place; wrap it with place_group::borrow_stream");
  }
  return *where_;
}

namespace {

void check_transition(cudaError_t status, std::string_view call, std::string_view step) {
  if (status == cudaErrorIllegalState) {
    ignore(status);
    fail_in_backend(capture_error_kind::wrong_state, call);
  }
  check(status, call, step);
}

bool has_allocation_node(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetNodes(graph, nullptr, &count), "end_capture", "cudaGraphGetNodes");
  std::vector<cudaGraphNode_t> nodes(count);
  if (count != 0) {
    check(cudaGraphGetNodes(graph, nodes.data(), &count), "end_capture", "cudaGraphGetNodes");
  }
  return std::ranges::any_of(nodes, [](cudaGraphNode_t node) {
    cudaGraphNodeType type{};
    check(cudaGraphNodeGetType(node, &type), "end_capture", "cudaGraphNodeGetType");
    return type == cudaGraphNodeTypeMemAlloc;
  });
}

cudaStreamCaptureMode native_mode(capture_mode mode) noexcept {
  if (mode == capture_mode::relaxed) {
    return cudaStreamCaptureModeRelaxed;
  }
  return mode == capture_mode::global ? cudaStreamCaptureModeGlobal
                                      : cudaStreamCaptureModeThreadLocal;
}

}  // namespace

capture_state ask_stream(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  unsigned long long id = 0;
  // Every call asks, and this question is the cheaper.
  cudaError_t answer = cudaStreamIsCapturing(stream, &status);
  if (answer == cudaSuccess && status == cudaStreamCaptureStatusNone) {
    return {};
  }
  if (answer == cudaSuccess) {
    answer = cudaStreamGetCaptureInfo(stream, &status, &id);
  }
  if (answer == cudaErrorStreamCaptureImplicit) {
    ignore(answer);
    return {.status = capture_status::implicit};
  }
  check(answer, "stream", "cudaStreamGetCaptureInfo");
  if (status == cudaStreamCaptureStatusActive) {
    // CUDA does not promise that its ids are not zero.
    return {.status = capture_status::active, .id = id + 1};
  }
  return {.status = status == cudaStreamCaptureStatusNone ? capture_status::none
                                                          : capture_status::invalidated};
}

void begin_stream_capture(const gpu_stream& stream, capture_mode mode) {
  const context_scope scope(stream.primary());
  check_transition(cudaStreamBeginCapture(stream.get(), native_mode(mode)), "begin_capture",
                   "cudaStreamBeginCapture");
}

void attach_to_capture(const gpu_stream& stream, std::shared_ptr<const void> token) {
  using held = std::shared_ptr<const void>;
  constexpr std::string_view call = "capture";
  const unsafe_call_scope scope(stream.primary());
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  check(cudaStreamGetCaptureInfo(stream.get(), &status, nullptr, &graph), call,
        "cudaStreamGetCaptureInfo");
  auto owned = std::make_unique<held>(std::move(token));
  const auto release = [](void* kept) { std::default_delete<held>()(static_cast<held*>(kept)); };
  cudaUserObject_t object = nullptr;
  check(cudaUserObjectCreate(&object, owned.get(), release, 1, cudaUserObjectNoDestructorSync),
        call, "cudaUserObjectCreate");
  [[maybe_unused]] const held* const now_of_the_object = owned.release();
  const cudaError_t retained = cudaGraphRetainUserObject(graph, object, 1, 0);
  ignore(cudaUserObjectRelease(object, 1));
  check(retained, call, "cudaGraphRetainUserObject");
}

gpu_graph::gpu_graph(const gpu_stream& origin) : primary_(origin.primary()) {
  const unsafe_call_scope scope(primary_);
  cudaGraph_t graph = nullptr;
  check_transition(cudaStreamEndCapture(origin.get(), &graph), "end_capture",
                   "cudaStreamEndCapture");
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owned(graph, cudaGraphDestroy);
  allocates_ = has_allocation_node(graph);
  check(cudaGraphInstantiate(&executable_, graph, 0), "end_capture", "cudaGraphInstantiate");
}

gpu_graph::~gpu_graph() {
  const unsafe_call_scope scope(primary_);
  ignore(cudaGraphExecDestroy(executable_));
}

void gpu_graph::launch(const gpu_stream& on, std::string_view call) const {
  const unsafe_call_scope scope(on.primary());
  const cudaError_t status = cudaGraphLaunch(executable_, on.get());
  if (status == cudaErrorInvalidValue && allocates_) {
    ignore(status);
    fail_in_backend(capture_error_kind::not_rearmed, call);
  }
  check(status, call, "cudaGraphLaunch");
}

}  // namespace sharded::detail::gpu
