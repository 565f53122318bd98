#pragma once

#include <sharded/detail/kernels/cuda/cub_calls.cuh>
#include <sharded/detail/kernels/cuda/launch.cuh>
#include <sharded/detail/kernels/cuda/merge.cuh>
#include <sharded/detail/kernels/cursors.hpp>
#include <sharded/detail/kernels/elementwise.hpp>
#include <sharded/detail/kernels/sorted_runs.hpp>
#include <sharded/places/atomic.hpp>

#include <cub/device/device_radix_sort.cuh>

#include <cstddef>
#include <cstdint>
#include <type_traits>

// CUB's own order for floating point takes the two zeros as equal. It is therefore given unsigned
// keys, or its zeros are put in order afterwards, which only keys without a payload allow.
namespace sharded::detail::device {

template <class Bits, class Payload>
void radix_sort_unsigned(const device_launch& launch, const sort_request& request) {
  using cub_sort = CUB_NS_QUALIFIER::DeviceRadixSort;
  const auto count = static_cast<std::uint32_t>(request.from.size);
  const auto* const from = static_cast<const Bits*>(request.from.keys);
  auto* const to = static_cast<Bits*>(request.to.keys);
  call_cub(request.space, [&](void* memory, std::size_t& bytes) {
    if constexpr (std::is_void_v<Payload>) {
      return cub_sort::SortKeys(memory, bytes, from, to, count, 0, 8 * sizeof(Bits), launch.stream);
    } else {
      return cub_sort::SortPairs(
          memory, bytes, from, to, static_cast<const Payload*>(request.from.payload),
          static_cast<Payload*>(request.to.payload), count, 0, 8 * sizeof(Bits), launch.stream);
    }
  });
}

/// Sorts `request.to` in place, with a spare copy at the start of the workspace.
template <class Bits, class Payload>
void radix_sort_in_place(const device_launch& launch, const sort_request& request) {
  using cub_sort = CUB_NS_QUALIFIER::DeviceRadixSort;
  const workspace& space = request.space;
  const auto count = static_cast<std::uint32_t>(request.to.size);
  const std::size_t key_bytes = count * sizeof(Bits);
  const std::size_t payload_bytes = count * request.payload_bytes;
  const std::size_t payload_offset = round_up(key_bytes, 256);
  CUB_NS_QUALIFIER::DoubleBuffer<Bits> keys(static_cast<Bits*>(request.to.keys),
                                            reinterpret_cast<Bits*>(space.data));
  const auto sort = [&](void* memory, std::size_t& bytes) {
    if constexpr (std::is_void_v<Payload>) {
      return cub_sort::SortKeys(memory, bytes, keys, count, 0, 8 * sizeof(Bits), launch.stream);
    } else {
      CUB_NS_QUALIFIER::DoubleBuffer<Payload> words(
          static_cast<Payload*>(request.to.payload),
          memory == nullptr ? nullptr : reinterpret_cast<Payload*>(space.data + payload_offset));
      check(cub_sort::SortPairs(memory, bytes, keys, words, count, 0, 8 * sizeof(Bits),
                                launch.stream),
            space);
      copy_async(launch, space, request.to.payload, words.Current(), payload_bytes);
      return cudaSuccess;
    }
  };
  call_cub(space, sort, payload_offset + payload_bytes);
  copy_async(launch, space, request.to.keys, keys.Current(), key_bytes);
}

/// Leaves the keys of the run as `encode`, which is a `key_code`, makes them.
template <class Bits, class Payload, class Encode>
void radix_sort_run(const device_launch& launch, const sort_request& request,
                    const Encode& encode) {
  if (!encode.changes_keys()) {
    radix_sort_unsigned<Bits, Payload>(launch, request);
    return;
  }
  if (request.space.needed == nullptr) {
    const cursors<element_cursor<access_mode::write, Bits>, element_cursor<access_mode::read, Bits>>
        at{{{static_cast<Bits*>(request.to.keys)}}, {{static_cast<Bits*>(request.from.keys)}}};
    elementwise(launch, request.from.size, at, assign_result<Encode>{encode});
    check(cudaPeekAtLastError(), request.space);
  }
  copy_async(launch, request.space, request.to.payload, request.from.payload,
             request.from.size * request.payload_bytes);
  radix_sort_in_place<Bits, Payload>(launch, request);
}

/// Where the zeros of a sorted run lie, and how many of them are negative.
struct zero_range {
  std::size_t ends[2];
  std::size_t negative;
};

/// Puts the negative zeros of a sorted run before the positive ones, after `find_zeros_kernel`.
template <class Bits>
struct order_zeros {
  enum class stage : std::uint8_t { count, rewrite };
  static constexpr Bits sign = key_code<Bits>::top;
  static constexpr std::size_t workers = std::size_t{1} << 16U;

  Bits* keys;
  std::size_t size;
  zero_range* found;
  stage now;

  __device__ void operator()(std::size_t worker) const {
    std::size_t negative = 0;
    for (std::size_t i = found->ends[0] + worker; i < found->ends[1]; i += workers) {
      if (now == stage::count) {
        negative += keys[i] == sign ? 1 : 0;
      } else {
        keys[i] = i - found->ends[0] < found->negative ? sign : 0;
      }
    }
    if (negative != 0) {
      atomic_add(&found->negative, negative);
    }
  }
};

/// A block finds each end.
template <class Bits>
__global__ void __launch_bounds__(search_threads) find_zeros_kernel(const order_zeros<Bits> run) {
  constexpr Bits sign = order_zeros<Bits>::sign;
  const std::size_t end = block_first_failing(run.size, [&](std::size_t i) {
    return run.keys[i] > sign || (blockIdx.x == 1 && (run.keys[i] & ~sign) == 0);
  });
  if (threadIdx.x == 0) {
    run.found->ends[blockIdx.x] = end;
    if (blockIdx.x == 0) {
      run.found->negative = 0;
    }
  }
}

/// Sorts signed or floating-point keys with no payload as they are, which spares a pass to encode
/// them. `Bits` is the unsigned type of their size.
template <class Key, class Bits>
void radix_sort_as_is(const device_launch& launch, const sort_request& request) {
  using fix = order_zeros<Bits>;
  constexpr std::size_t reserved = 256;
  const auto sort = [&](void* memory, std::size_t& bytes) {
    return CUB_NS_QUALIFIER::DeviceRadixSort::SortKeys(
        memory, bytes, static_cast<const Key*>(request.from.keys),
        static_cast<Key*>(request.to.keys), static_cast<std::uint32_t>(request.from.size), 0,
        8 * sizeof(Key), launch.stream);
  };
  call_cub(request.space, sort, reserved);
  if (std::is_floating_point_v<Key> && request.space.needed == nullptr) {
    fix run{static_cast<Bits*>(request.to.keys), request.to.size,
            reinterpret_cast<zero_range*>(request.space.data), fix::stage::count};
    find_zeros_kernel<<<2, search_threads, 0, launch.stream>>>(run);
    for_each_index(launch, fix::workers, run);
    run.now = fix::stage::rewrite;
    for_each_index(launch, fix::workers, run);
  }
}

}  // namespace sharded::detail::device
