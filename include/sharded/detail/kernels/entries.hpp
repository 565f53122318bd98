#pragma once

#include <sharded/core/config.hpp>
#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/task.hpp>

#if defined(__CUDACC__)
#include <sharded/detail/kernels/cuda/launch.cuh>
#endif

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <type_traits>

namespace sharded::detail::host {

/// Calls `body(i)` once for each i below `count`, in the order that the launch's seed picks.
///
/// Blocks of indices are visited with a random stride, each from a random start and in a random
/// direction. That breaks any reliance on order, and still walks memory almost sequentially.
template <class Body>
void for_each_index(const host_launch& launch, std::size_t count, const Body& body) {
  constexpr std::size_t block_size = 1024;
  std::uint64_t state = launch.index_seed;
  const auto draw = [&state](std::size_t bound) -> std::size_t {
    if (state == 0) {
      return 0;
    }
    state = (state * 6364136223846793005U) + 1442695040888963407U;
    return (state >> 24U) % bound;
  };

  const std::size_t blocks = ceil_div(count, block_size);
  if (blocks == 0) {
    return;
  }
  std::size_t stride = 1 + draw(blocks);
  while (std::gcd(stride, blocks) != 1) {
    ++stride;
  }
  std::size_t block = draw(blocks);
  for (std::size_t visited = 0; visited < blocks; ++visited) {
    const std::size_t first = block * block_size;
    const std::size_t size = std::min(block_size, count - first);
    const std::size_t start = draw(size);
    const bool descending = draw(2) == 1;
    for (std::size_t step = 0; step < size; ++step) {
      const std::size_t turned = start + step < size ? start + step : start + step - size;
      body(first + (descending ? size - 1 - turned : turned));
    }
    block = (block + stride) % blocks;
  }
}

}  // namespace sharded::detail::host

// The maker of tasks. It is the one place where the compiler decides whether a task has a device
// entry.
namespace sharded::detail {
inline namespace SHARDED_COMPILER_MODE {

/// A kernel is a copyable description with `on_host(const host_launch&)` and, where nvcc
/// compiles it, `on_device(const device_launch&)`.
template <class Kernel>
concept task_kernel = std::copy_constructible<Kernel> &&
                      requires(const Kernel kernel, host_launch launch) { kernel.on_host(launch); };

/// A backend that will never run the host entry can spare a small call its allocation.
template <task_kernel Kernel>
[[nodiscard]] task_entries make_entries(const Kernel& kernel,
                                        wanted_entries wanted = wanted_entries::both) {
  task_entries entries{.only_launches = true};
  if constexpr (std::is_trivially_copyable_v<Kernel>) {
    if (wanted == wanted_entries::both) {
      entries.host = [kernel](const host_launch& launch) { kernel.on_host(launch); };
    }
#if defined(__CUDACC__)
    entries.device = [kernel](const device_launch& launch) { kernel.on_device(launch); };
#endif
  } else {
    // Copy-constructed once: nvcc's wrapper of a lambda can be neither assigned nor safely moved.
    const auto shared = std::make_shared<const Kernel>(kernel);
    entries.host = [shared](const host_launch& launch) { shared->on_host(launch); };
#if defined(__CUDACC__)
    entries.device = [shared](const device_launch& launch) { shared->on_device(launch); };
#endif
  }
  return entries;
}

/// `body(i)` for each i below `count`, in no particular order.
template <class Body>
struct index_kernel {
  std::size_t count;
  Body body;

  void on_host(const host_launch& launch) const { host::for_each_index(launch, count, body); }
#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const { device::for_each_index(launch, count, body); }
#endif
};

template <class Body>
[[nodiscard]] task_entries make_index_entries(std::size_t count, const Body& body) {
  return make_entries(index_kernel<Body>{count, body});
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
