#pragma once

#include <sharded/detail/kernels/entries.hpp>
#include <sharded/places/accesses.hpp>
#include <sharded/places/atomic.hpp>
#include <sharded/places/call.hpp>
#include <sharded/places/stream.hpp>

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <utility>

#if defined(__CUDACC__)
/// Wraps the GPU function of a two-function launch when only nvcc can compile it, as with
/// `<<<…>>>`. Under a host compiler the launch then has no GPU code, and a CUDA group refuses it.
#define SHARDED_NVCC_ONLY(...) __VA_ARGS__
#else
#define SHARDED_NVCC_ONLY(...) ::sharded::detail::no_device_code()
#endif

namespace sharded {
namespace detail {

struct no_device_code {};

template <class Function>
concept gpu_function =
    std::invocable<const Function&, native_stream> || std::same_as<Function, no_device_code>;

void launch_task(located<stream> on, std::string_view label, task_entries entries,
                 std::initializer_list<memory_access> accesses);

}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// Enqueues `body(i)` for each i below `count`, in no particular order, as a kernel of your own.
///
/// The accesses, from `reads`, `writes` and `updates`, declare what it touches. The library adds
/// no waits for them: ordering is yours, as with any kernel, and the simulator throws
/// `sim::hazard_error` if it is wrong.
template <std::invocable<std::size_t> Body, std::same_as<detail::memory_access>... Accesses>
void launch(located<stream> on, std::string_view label, std::size_t count, const Body& body,
            const Accesses&... accesses) {
  detail::launch_task(on, label, detail::make_index_entries(count, body), {accesses...});
}

/// Enqueues an existing kernel or library call. On a GPU, `on_gpu(cudaStream_t)` is called at once
/// and enqueues the work on that stream. The simulator calls `on_host()` later, in its turn, so
/// `on_host` must capture by value. The accesses are as above.
template <std::invocable HostFunction, detail::gpu_function GpuFunction,
          std::same_as<detail::memory_access>... Accesses>
void launch(located<stream> on, std::string_view label, HostFunction on_host,
            [[maybe_unused]] GpuFunction on_gpu, const Accesses&... accesses) {
  detail::task_entries entries;
  entries.host = [run = std::move(on_host)](const detail::host_launch&) mutable { run(); };
  if constexpr (!std::same_as<GpuFunction, detail::no_device_code>) {
    entries.device = [&on_gpu](const detail::device_launch& at) { on_gpu(at.stream); };
  }
  detail::launch_task(on, label, std::move(entries), {accesses...});
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
