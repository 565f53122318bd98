#pragma once

#include <sharded/detail/kernels/cuda/cub_calls.cuh>
#include <sharded/detail/kernels/sorted_runs.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <cub/device/device_merge_sort.cuh>

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace sharded::detail::device {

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
