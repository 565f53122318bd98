#pragma once

#include <sharded/detail/kernels/difference_tiles.hpp>
#include <sharded/detail/kernels/entries.hpp>

#if defined(__CUDACC__)
#include <sharded/detail/kernels/cuda/difference.cuh>
#endif

#include <cstddef>
#include <functional>

namespace sharded::detail {

/// `difference_tiles` without its element type.
struct difference_request {
  const void* in;
  void* out;
  std::size_t count;
  const void* previous;
  void* borders;
};

struct difference_tasks {
  task_entries save_borders;
  task_entries subtract;
};

struct difference_kernels {
  std::size_t tile;
  std::function<difference_tasks(const difference_request&)> make;
};

inline namespace SHARDED_COMPILER_MODE {

template <class T, class Operator>
struct difference_kernel {
  difference_tiles<T, Operator> at;

  void on_host(const host_launch& /*launch*/) const {
    for (std::size_t i = at.count; i != 0; --i) {
      at.out[i - 1] = at.result(i - 1);
    }
  }
#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const { device::differences(launch, at); }
#endif
};

/// The result borrows `op`.
template <class T, class Operator>
[[nodiscard]] difference_kernels make_difference_kernels(const Operator& op) {
  const auto make = [&op](const difference_request& request) {
    const difference_tiles<T, Operator> at{.in = static_cast<const T*>(request.in),
                                           .out = static_cast<T*>(request.out),
                                           .count = request.count,
                                           .previous = static_cast<const T*>(request.previous),
                                           .borders = static_cast<T*>(request.borders),
                                           .op = op};
    return difference_tasks{
        .save_borders = make_index_entries(ceil_div(at.count, difference_tile<T>), at),
        .subtract = make_entries(difference_kernel<T, Operator>{at})};
  };
  return {.tile = difference_tile<T>, .make = make};
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
