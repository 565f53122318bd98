#pragma once

#include <sharded/detail/kernels/cuda/cub_calls.cuh>
#include <sharded/detail/kernels/host/select.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <cub/device/device_select.cuh>

#include <cstddef>
#include <iterator>

namespace sharded::detail::device {

template <class T, class Predicate>
void select_into(const device_launch& launch, const select_request& request,
                 const cub_predicate<T, Predicate>& test) {
  call_cub(request.space, [&](void* memory, std::size_t& bytes) {
    return CUB_NS_QUALIFIER::DeviceSelect::If(memory, bytes,
                                              static_cast<const cub_value<T>*>(request.in),
                                              static_cast<cub_value<T>*>(request.out), request.kept,
                                              static_cast<int>(request.count), test, launch.stream);
  });
}

template <class T, class Predicate>
void select_in_place(const device_launch& launch, const select_request& request,
                     const cub_predicate<T, Predicate>& test) {
  call_cub(request.space, [&](void* memory, std::size_t& bytes) {
    return CUB_NS_QUALIFIER::DeviceSelect::If(memory, bytes,
                                              static_cast<cub_value<T>*>(request.out), request.kept,
                                              static_cast<int>(request.count), test, launch.stream);
  });
}

/// `starts_run` as an iterator of flags. CUB's own Unique cannot see the element before a shard.
template <class T, class Equal>
struct run_start_flags {
  using value_type = bool;
  using reference = bool;
  using pointer = void;
  using difference_type = std::ptrdiff_t;
  using iterator_category = std::random_access_iterator_tag;

  const T* in;
  const T* previous;
  std::size_t first;
  device_call<Equal> equal;

  __device__ run_start_flags operator+(std::ptrdiff_t offset) const {
    return {in, previous, first + static_cast<std::size_t>(offset), equal};
  }
  __device__ bool operator[](std::ptrdiff_t offset) const {
    return starts_run(in, first + static_cast<std::size_t>(offset), previous, equal);
  }
  __device__ bool operator*() const { return (*this)[0]; }
};

template <class T, class Equal>
void unique_in_place(const device_launch& launch, const select_request& request,
                     const Equal& equal) {
  const run_start_flags<T, Equal> flags{
      static_cast<const T*>(request.in), static_cast<const T*>(request.previous), 0, {equal}};
  call_cub(request.space, [&](void* memory, std::size_t& bytes) {
    return CUB_NS_QUALIFIER::DeviceSelect::Flagged(
        memory, bytes, static_cast<cub_value<T>*>(request.out), flags, request.kept,
        static_cast<int>(request.count), launch.stream);
  });
}

}  // namespace sharded::detail::device
