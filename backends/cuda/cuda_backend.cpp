#include "cuda/cuda_backend.hpp"

#include <sharded/detail/core/checks.hpp>

#include "cuda/devices.hpp"
#include "cuda/driver.hpp"
#include "cuda/gpu_memory.hpp"
#include "cuda/streams.hpp"
#include "runtime/link_health.hpp"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <exception>
#include <optional>
#include <string>
#include <utility>

namespace sharded::detail {
namespace gpu {
namespace {

gpu_stream& as_gpu(stream_handle& stream) noexcept {
  return static_cast<gpu_stream&>(stream);
}

gpu_event& as_gpu(event_handle& event) noexcept {
  return static_cast<gpu_event&>(event);
}

class nvtx_range {
 public:
  explicit nvtx_range(const std::string& label) noexcept { nvtxRangePushA(label.c_str()); }
  nvtx_range(const nvtx_range&) = delete;
  nvtx_range& operator=(const nvtx_range&) = delete;
  ~nvtx_range() { nvtxRangePop(); }
};

class cuda_backend final : public backend, public capture_backend {
 public:
  cuda_backend(std::span<const place_spec> specs, peer_atomics atomics)
      : places_(make_places(specs, atomics)), memory_(places_, devices_of(specs)) {
    for (const gpu_place& where : places_) {
      descriptions_.push_back(where.description());
    }
  }

  [[nodiscard]] backend_kind kind() const noexcept override { return backend_kind::cuda; }
  [[nodiscard]] std::span<const place> places() const noexcept override { return descriptions_; }
  [[nodiscard]] capture_backend& graphs() noexcept override { return *this; }

  std::unique_ptr<handle> activate(std::size_t place) override {
    return std::make_unique<context_scope>(places_.at(place).context());
  }

  void* allocate(stream_handle& stream, std::size_t bytes, std::size_t alignment,
                 const origin& from) override {
    const gpu_stream& on = as_gpu(stream);
    const unsafe_call_scope scope(on.primary());
    return memory_.allocate(on.where(), on.get(), bytes, alignment, from.label);
  }

  void free(stream_handle& stream, void* memory, const origin& from) noexcept override {
    const unsafe_call_scope scope(as_gpu(stream).primary());
    try {
      memory_.free(as_gpu(stream), memory, from.label);
    } catch (const std::exception&) {
      const std::scoped_lock lock(mutex_);
      pending_ = pending_ ? pending_ : std::current_exception();
    }
  }

  std::unique_ptr<host_block> allocate_on_host(std::size_t bytes, const origin& from) override {
    return std::make_unique<pinned_block>(places_.front().primary(), bytes, from.label);
  }

  std::size_t granularity() override { return memory_.granularity(); }

  void* map(std::size_t /*bytes*/, std::span<const granule_run> runs, const origin& from) override {
    const unsafe_call_scope scope(places_.front().primary());
    return memory_.map(runs, from.label);
  }

  void unmap(void* memory, const origin& /*from*/) noexcept override {
    const unsafe_call_scope scope(places_.front().primary());
    memory_.unmap(memory);
  }

  void check_reach(std::span<const std::byte> memory, std::optional<std::size_t> place,
                   const origin& from) override {
    // The green contexts of a device have the addresses of its primary context.
    CUcontext asked = nullptr;
    for (const gpu_place& where :
         std::span(places_).subspan(place.value_or(0), place ? 1 : places_.size())) {
      if (std::exchange(asked, where.primary()) != where.primary()) {
        const unsafe_call_scope scope(asked);
        require_reach(memory, where.description().device, from.label);
      }
    }
  }

  std::unique_ptr<stream_handle> make_stream(std::size_t place, std::string_view) override {
    return std::make_unique<gpu_stream>(places_.at(place).make_stream(), places_[place], drain_);
  }

  std::unique_ptr<stream_handle> borrow_stream(native_stream stream,
                                               std::optional<std::size_t> place) override {
    const gpu_place* const where = place ? &places_.at(*place) : nullptr;
    return std::make_unique<gpu_stream>(stream, place ? where->primary() : callers_context(),
                                        where);
  }

  std::unique_ptr<event_handle> make_event(stream_handle& stream, event_timing timing) override {
    return std::make_unique<gpu_event>(as_gpu(stream).primary(), timing);
  }

  void record(event_handle& event, stream_handle& stream) override {
    const context_scope scope(as_gpu(stream).primary());
    check(cudaEventRecord(as_gpu(event).get(), as_gpu(stream).get()), "record", "cudaEventRecord");
  }

  void wait(stream_handle& stream, event_handle& event) override {
    const context_scope scope(as_gpu(stream).primary());
    check(cudaStreamWaitEvent(as_gpu(stream).get(), as_gpu(event).get(), 0), "wait",
          "cudaStreamWaitEvent");
  }

  void synchronize(stream_handle& stream) override {
    const unsafe_call_scope scope(as_gpu(stream).primary());
    check(cudaStreamSynchronize(as_gpu(stream).get()), "sync", "earlier work on the GPU");
    check_links();
  }

  void synchronize(event_handle& event) override {
    as_gpu(event).synchronize();
    check_links();
  }

  bool finished(event_handle& event) override { return as_gpu(event).finished(); }

  double elapsed(event_handle& start, event_handle& stop) override {
    const unsafe_call_scope scope(as_gpu(stop).primary());
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, as_gpu(start).get(), as_gpu(stop).get()), "elapsed",
          "cudaEventElapsedTime");
    return static_cast<double>(milliseconds) * 1e-3;
  }

  void copy(stream_handle& stream, const copy_request& request, const origin& from) override {
    const unsafe_call_scope scope(as_gpu(stream).primary());
    const nvtx_range range{std::string(from.label)};
    check(cudaMemcpyAsync(request.to, request.from, request.bytes, cudaMemcpyDefault,
                          as_gpu(stream).get()),
          from.label, "cudaMemcpyAsync");
  }

  [[nodiscard]] bool can_run(const task& work) const noexcept override {
    return static_cast<bool>(work.entries.device);
  }

  void submit(stream_handle& stream, task work) override {
    if (!can_run(work)) {
      fail(error_code::no_device_code, work.label,
           "the task has no GPU code; compile its file with nvcc");
    }
    const gpu_stream& on = as_gpu(stream);
    const context_scope scope(on.primary());
    std::optional<relaxed_scope> relaxed;
    if (!work.entries.only_launches) {
      relaxed.emplace();
    }
    const nvtx_range range(work.label);
    // An error that the caller's own CUDA call left behind is not this task's.
    static_cast<void>(cudaGetLastError());
    work.entries.device({.stream = on.get(), .sm_count = on.where().description().sm_count});
    check(cudaGetLastError(), work.label, "the launch");
  }

  void throw_pending() override {
    const std::scoped_lock lock(mutex_);
    if (pending_) {
      std::rethrow_exception(std::exchange(pending_, nullptr));
    }
  }

  void depend_on(const std::shared_ptr<const link_health>& link) override {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::count(links_, link) == 0) {
      links_.push_back(link);
    }
  }

  // capture_backend

  std::unique_ptr<stream_handle> make_blocking_stream(std::size_t place) override {
    const unsafe_call_scope scope(places_.at(place).primary());
    cudaStream_t made = nullptr;
    check(cudaStreamCreate(&made), "stream", "cudaStreamCreate");
    return std::make_unique<gpu_stream>(made, places_[place], drain_);
  }

  capture_state capture_of(stream_handle& stream) override {
    const context_scope scope(as_gpu(stream).primary());
    return ask_stream(as_gpu(stream).get());
  }

  bool probe_legacy_stream() override {
    CUcontext asked = nullptr;
    return std::ranges::any_of(places_, [&asked](const gpu_place& where) {
      if (std::exchange(asked, where.primary()) == where.primary()) {
        return false;
      }
      const context_scope scope(asked);
      return !ask_stream(cudaStreamLegacy).idle();
    });
  }

  void begin_capture(stream_handle& stream, capture_mode mode) override {
    begin_stream_capture(as_gpu(stream), mode);
  }

  void attach(stream_handle& stream, std::shared_ptr<const void> token) override {
    attach_to_capture(as_gpu(stream), std::move(token));
  }

  std::unique_ptr<graph_handle> end_capture(stream_handle& stream) override {
    return std::make_unique<gpu_graph>(as_gpu(stream));
  }

  void launch(stream_handle& stream, graph_handle& graph, const origin& from) override {
    static_cast<gpu_graph&>(graph).launch(as_gpu(stream), from.label);
  }

 private:
  /// A link that is gone is checked one last time.
  void check_links() {
    const std::scoped_lock lock(mutex_);
    for (auto next = links_.begin(); next != links_.end();) {
      const std::shared_ptr<const link_health> link = *next;
      next = link->is_closed() ? links_.erase(next) : next + 1;
      link->check();
    }
  }

  /// That of the current device. A thread that has chosen none says 0, whose context is not made
  /// for a group that is elsewhere.
  [[nodiscard]] CUcontext callers_context() const {
    CUcontext current = nullptr;
    driver().context_current(&current);
    const int device = cuda_current_device();
    return current != nullptr || std::ranges::count(descriptions_, device, &place::device) != 0
               ? primary_context(device)
               : places_.front().primary();
  }

  std::vector<gpu_place> places_;
  std::vector<place> descriptions_;
  gpu_memory memory_;
  stream_drain drain_;  // Destroyed first, so the places and their memory outlast all work.
  std::mutex mutex_;
  std::exception_ptr pending_;
  std::vector<std::shared_ptr<const link_health>> links_;
};

}  // namespace
}  // namespace gpu

bool cuda_stream_in_capture(native_stream stream) {
  const gpu::context_scope scope(gpu::primary_context(cuda_current_device()));
  return !gpu::ask_stream(stream).idle() || !gpu::ask_stream(cudaStreamLegacy).idle();
}

std::unique_ptr<backend> make_cuda_backend(std::span<const place_spec> specs,
                                           peer_atomics atomics) {
  return std::make_unique<gpu::cuda_backend>(specs, atomics);
}

}  // namespace sharded::detail
