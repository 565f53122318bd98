#pragma once

#include <sharded/detail/kernels/cuda/streaming.cuh>

#include "sparse/engine.hpp"

#include <concepts>
#include <cstddef>
#include <cstdint>

// The ways in which the products' kernels reach global memory.
namespace sharded::detail::native {

inline constexpr unsigned whole_warp = ~0U;

/// Hides how an address was made. Otherwise the compiler makes it anew, in 64 bits, for each
/// predicated load, where one register and constant offsets would do.
template <class T>
[[nodiscard]] __device__ __forceinline__ T* opaque(T* address) {
  asm("" : "+l"(address));
  return address;
}

// The matrix and y pass through once, so the caches should evict them before x.
using device::load_once;

template <class T>
__device__ __forceinline__ void store_once(T* address, T value) {
#if defined(__NVCC__)
  __stcs(address, value);
#else
  *address = value;
#endif
}

/// A read that, where it misses the L2 cache, brings in all 128 bytes of the line.
template <sparse_value T>
[[nodiscard]] __device__ __forceinline__ T load_with_line(const T* address) {
  T value = 0;
  if constexpr (std::same_as<T, double>) {
    asm("ld.global.nc.L2::128B.f64 %0, [%1];" : "=d"(value) : "l"(address));
  } else {
    asm("ld.global.nc.L2::128B.f32 %0, [%1];" : "=f"(value) : "l"(address));
  }
  return value;
}

inline constexpr int copy_unit_bytes = 16;

/// The most items that a copy of whole units can read beside those that are wanted, at each end.
inline constexpr int copy_overhang = (copy_unit_bytes / sizeof(std::int32_t)) - 1;

/// `Threads` threads start a copy to shared memory of at most `MaxBytes`, between addresses that
/// are multiples of the unit. All of the last unit must be readable. The instruction could read
/// less, but compute-sanitizer would still check all of it, and stop the caller's program.
template <int Threads, int MaxBytes, class Item>
__device__ __forceinline__ void copy_units(Item* to, const Item* from, int count, unsigned thread) {
  const auto own = static_cast<int>(thread * copy_unit_bytes);
  const int left = (count * int{sizeof(Item)}) - own;
  const std::size_t source = __cvta_generic_to_global(opaque(from)) + own;
  auto target = static_cast<unsigned>(__cvta_generic_to_shared(to)) + own;
  asm("" : "+r"(target));
#pragma unroll
  for (int k = 0; k < MaxBytes; k += Threads * copy_unit_bytes) {
    if (k < left) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                   :
                   : "r"(target + k), "l"(source + k)
                   : "memory");
    }
  }
}

/// Into the L2 cache.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(address)));
}

template <sparse_value T>
struct kernel_arguments : product_arguments<T> {
  /// Whether a result is just `alpha.number * sum`. It is worth a branch: a load takes its turn in
  /// the cache's pipe even when it is predicated off.
  bool only_scales;

  [[nodiscard]] static kernel_arguments of(const product_arguments<T>& given) {
    return {given, given.alpha.scalar == nullptr && given.beta.is_zero()};
  }
};

}  // namespace sharded::detail::native
