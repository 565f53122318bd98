#pragma once

#include <sharded/detail/kernels/cursors.hpp>
#include <sharded/detail/kernels/entries.hpp>

#if defined(__CUDACC__)
#include <sharded/detail/kernels/cuda/elementwise.cuh>
#endif

#include <cstddef>

namespace sharded::detail {
inline namespace SHARDED_COMPILER_MODE {

/// Loads, calls and stores for each index below `count`, which is not zero.
template <class Cursors, class Function>
struct elementwise_kernel {
  std::size_t count;
  Cursors cursors;
  Function function;

  void on_host(const host_launch& launch) const {
    if (is_stopped(cursors)) {
      return;
    }
    // A local copy of the pointers, or every store of a byte would make the loop reload them.
    host::for_each_index(launch, count, [at = ungated(cursors), this](std::size_t i) {
      at.run_on_host(function, i);
    });
  }

#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    device::elementwise(launch, count, cursors, function);
  }
#endif
};

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
