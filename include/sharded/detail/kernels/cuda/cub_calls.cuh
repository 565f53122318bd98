#pragma once

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/operators.hpp>
#include <sharded/detail/kernels/workspace.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>
#include <type_traits>

// CUB is always named as CUB_NS_QUALIFIER, since precompiled files give it a namespace of their
// own.
namespace sharded::detail::device {

/// What CUB moves in place of a `T`, which it would need to default-construct.
template <class T>
using cub_value =
    std::conditional_t<std::is_trivially_default_constructible_v<T>, T, uninitialized<T>>;

/// A predicate on `T` as one on `cub_value<T>`.
template <class T, class Predicate>
struct cub_predicate {
  device_call<Predicate> predicate;
  bool wanted = true;

  template <class... Values>
  __device__ bool operator()(const Values&... values) const {
    return static_cast<bool>(predicate(reinterpret_cast<const T&>(values)...)) == wanted;
  }
};

inline void check(cudaError_t status, const workspace& space) {
  if (status != cudaSuccess) {
    fail(error_code::backend_failure, space.call, "CUB failed: ", cudaGetErrorString(status));
  }
}

/// A copy that goes with a CUB call, and so is left out when that only measures.
inline void copy_async(const device_launch& launch, const workspace& space, void* to,
                       const void* from, std::size_t bytes) {
  if (space.needed == nullptr && bytes != 0 && to != from) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, launch.stream), space);
  }
}

/// Runs `call(memory, bytes)`, in CUB's way, to measure or to enqueue as `space` asks. The first
/// `reserved` bytes of the workspace are not CUB's.
template <class Call>
void call_cub(const workspace& space, const Call& call, std::size_t reserved = 0) {
  if (space.needed != nullptr) {
    check(call(nullptr, *space.needed), space);
    *space.needed += reserved;
  } else {
    std::size_t bytes = space.bytes - reserved;
    check(call(space.data + reserved, bytes), space);
  }
}

}  // namespace sharded::detail::device
