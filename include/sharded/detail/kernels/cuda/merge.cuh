#pragma once

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/cuda/cub_calls.cuh>
#include <sharded/detail/kernels/cuda/launch.cuh>
#include <sharded/detail/kernels/operators.hpp>
#include <sharded/detail/kernels/sorted_runs.hpp>
#include <sharded/detail/kernels/workspace.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <cub/device/device_merge_sort.cuh>

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace sharded::detail::device {

inline constexpr unsigned search_threads = 512;

/// `first_failing` below `size`, by a whole block of `search_threads`. Each round tries an index a
/// thread, since a search is all latency.
template <class Test>
__device__ std::size_t block_first_failing(std::size_t size, const Test& holds) {
  std::size_t low = 0;
  std::size_t high = size;
  while (low < high) {
    const std::size_t step = ceil_div(high - low, search_threads);
    const std::size_t index = low + (threadIdx.x * step);
    const auto passed = static_cast<std::size_t>(__syncthreads_count(index < high && holds(index)));
    high = ::min(high, low + (passed * step));
    low = passed == 0 ? low : low + ((passed - 1) * step) + 1;
  }
  return low;
}

// The split search and the merge. CUB has no search over several runs, and does not promise that
// its merge is stable.

/// A block finds a cut.
template <class T, class Less>
__global__ void __launch_bounds__(search_threads)
    split_kernel(const split_request request, const device_call<Less> less) {
  const cut_test<T, device_call<Less>> before{request, blockIdx.x, less};
  const std::size_t cut =
      block_first_failing(request.runs[blockIdx.x % request.count].size, before);
  if (threadIdx.x == 0) {
    request.cuts[blockIdx.x] = cut;
  }
}

template <class T, class Less>
void find_splits(const device_launch& launch, const split_request& request, const Less& less) {
  const auto blocks = static_cast<unsigned>(request.cut_count());
  split_kernel<T, Less><<<blocks, search_threads, 0, launch.stream>>>(request, {less});
}

/// How many of the first `taken` keys of a merge come from `a`.
template <class T, class Index, class Less>
__device__ Index merge_path(const T* a, Index a_size, const T* b, Index b_size, Index taken,
                            const Less& less) {
  return first_failing<Index>(
      taken > b_size ? taken - b_size : 0, ::min(taken, a_size),
      [&](Index i) { return !static_cast<bool>(less(b[taken - 1 - i], a[i])); });
}

template <class T, class Less>
struct merge_path_body {
  merge_request request;
  device_call<Less> less;

  __device__ void operator()(std::size_t tile) const {
    request.path[tile] = merge_path(static_cast<const T*>(request.a.keys), request.a.size,
                                    static_cast<const T*>(request.b.keys), request.b.size,
                                    ::min(tile * merge_tile<T>, request.to.size), less);
  }
};

/// The inputs of one tile, numbered through those of `a` and on through those of `b`.
template <class T>
struct merge_inputs {
  const T* a;
  const T* b;
  unsigned a_size;
  unsigned size;

  __device__ const T& operator[](unsigned i) const {
    return *(i < a_size ? a + i : b + (i - a_size));
  }
  /// The same once keys that fit are in shared memory, where `b` follows `a`.
  __device__ const T& staged(unsigned i) const { return merged_in_shared<T> ? a[i] : (*this)[i]; }
};

/// Calls `emit(k, index, key)` with the input that goes to the kth position of this thread's part
/// of the tile.
template <class T, class Less, class Emit>
__device__ __forceinline__ void order_keys(const merge_inputs<T>& keys, const Less& less,
                                           const Emit& emit) {
  const unsigned first = ::min(threadIdx.x * merge_items<T>, keys.size);
  unsigned i = merge_path(keys.a, keys.a_size, keys.b, keys.size - keys.a_size, first, less);
  unsigned j = keys.a_size + first - i;
  const auto at = [&keys](unsigned index) -> const T& {
    return keys.staged(::min(index, keys.size - 1));
  };
  T a = at(i);
  T b = at(j);
#pragma unroll
  for (unsigned k = 0; k < merge_items<T>; ++k) {
    const bool from_b = j < keys.size && (i >= keys.a_size || static_cast<bool>(less(b, a)));
    if (from_b) {
      emit(k, j, b);
    } else {
      emit(k, i, a);
    }
    const T next = at(from_b ? ++j : ++i);
    if (from_b) {
      b = next;
    } else {
      a = next;
    }
  }
}

/// `out[i] = value(i)` over a tile, with all of a thread's loads before its stores.
template <unsigned Items, class T, class Value>
__device__ void fill_tile(T* out, unsigned size, const Value& value) {
  constexpr unsigned at_once = sizeof(T) <= 32 ? Items : 1;
  for (unsigned first = threadIdx.x; first < Items * merge_threads;
       first += at_once * merge_threads) {
    uninitialized<T, at_once> values;
#pragma unroll
    for (unsigned k = 0; k < at_once; ++k) {
      values.data()[k] = value(::min(first + (k * merge_threads), size - 1));
    }
#pragma unroll
    for (unsigned k = 0; k < at_once; ++k) {
      if (const unsigned i = first + (k * merge_threads); i < size) {
        out[i] = values.data()[k];
      }
    }
  }
}

template <class T, class Payload, class Less, class Decode>
__global__ void __launch_bounds__(merge_threads)
    merge_kernel(const merge_request request, const device_call<Less> less, const Decode decode) {
  constexpr unsigned items = merge_items<T>;
  const std::size_t begin = std::size_t{blockIdx.x} * merge_tile<T>;
  const auto size =
      static_cast<unsigned>(::min(request.to.size - begin, std::size_t{merge_tile<T>}));
  const std::size_t a_begin = request.path[blockIdx.x];
  const std::size_t b_begin = begin - a_begin;
  // The bounds matter only to a comparator that is no order, which must not make the tile stray.
  const auto a_size = static_cast<unsigned>(
      ::min(::max(request.path[blockIdx.x + 1], a_begin) - a_begin, std::size_t{size}));

  merge_inputs<T> keys{static_cast<const T*>(request.a.keys) + a_begin,
                       static_cast<const T*>(request.b.keys) + b_begin, a_size, size};
  T* const out = static_cast<T*>(request.to.keys) + begin;
  T* stage = nullptr;
  if constexpr (merged_in_shared<T>) {
    __shared__ uninitialized<T, merge_tile<T>> staged;
    stage = staged.data();
    fill_tile<items>(stage, size, [&](unsigned i) { return keys[i]; });
    keys.a = stage;
    keys.b = keys.a + a_size;
    __syncthreads();
  }
  if constexpr (std::is_void_v<Payload> && std::is_arithmetic_v<T>) {
    // With nothing else to move, the keys go through registers and need no table of their order.
    T merged[items];
    order_keys(keys, less, [&](unsigned k, unsigned /*index*/, T key) { merged[k] = key; });
    __syncthreads();
#pragma unroll
    for (unsigned k = 0; k < items; ++k) {
      stage[(threadIdx.x * items) + k] = merged[k];
    }
    __syncthreads();
    fill_tile<items>(out, size, [&](unsigned i) { return decode(stage[i]); });
  } else {
    __shared__ std::uint16_t order[merge_tile<T>];
    order_keys(keys, less, [&](unsigned k, unsigned index, const T& /*key*/) {
      order[(threadIdx.x * items) + k] = static_cast<std::uint16_t>(index);
    });
    __syncthreads();
    fill_tile<items>(out, size, [&](unsigned i) { return decode(keys.staged(order[i])); });
    if constexpr (!std::is_void_v<Payload>) {
      const merge_inputs<Payload> words{static_cast<const Payload*>(request.a.payload) + a_begin,
                                        static_cast<const Payload*>(request.b.payload) + b_begin,
                                        a_size, size};
      fill_tile<items>(static_cast<Payload*>(request.to.payload) + begin, size,
                       [&](unsigned i) { return words[order[i]]; });
    }
  }
}

template <class T, class Payload, class Less, class Decode>
void merge_runs(const device_launch& launch, const merge_request& request, const Less& less,
                const Decode& decode) {
  const std::size_t tiles = ceil_div(request.to.size, merge_tile<T>);
  for_each_index(launch, tiles + 1, merge_path_body<T, Less>{request, {less}});
  merge_kernel<T, Payload, Less, Decode>
      <<<static_cast<unsigned>(tiles), merge_threads, 0, launch.stream>>>(request, {less}, decode);
}

template <class T, class Payload, class Less>
void merge_sort_run(const device_launch& launch, const sort_request& request, const Less& less) {
  using cub_sort = CUB_NS_QUALIFIER::DeviceMergeSort;
  const auto count = static_cast<std::uint32_t>(request.from.size);
  const cub_predicate<T, Less> order{{less}};
  auto* const keys = static_cast<cub_value<T>*>(request.to.keys);
  copy_async(launch, request.space, keys, request.from.keys, count * sizeof(T));
  copy_async(launch, request.space, request.to.payload, request.from.payload,
             count * request.payload_bytes);
  call_cub(request.space, [&](void* memory, std::size_t& bytes) {
    if constexpr (std::is_void_v<Payload>) {
      return cub_sort::StableSortKeys(memory, bytes, keys, count, order, launch.stream);
    } else {
      return cub_sort::StableSortPairs(memory, bytes, keys,
                                       static_cast<Payload*>(request.to.payload), count, order,
                                       launch.stream);
    }
  });
}

}  // namespace sharded::detail::device
