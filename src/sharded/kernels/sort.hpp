#pragma once

#include <sharded/kernels/entries.hpp>
#include <sharded/kernels/host/sort.hpp>
#include <sharded/kernels/key_code.hpp>
#include <sharded/kernels/operators.hpp>

#if defined(__CUDACC__)
#include <sharded/kernels/cuda/merge.cuh>
#include <sharded/kernels/cuda/merge_sort.cuh>
#endif

#include <cstddef>
#include <functional>

// A `Payload` is `void`, `std::uint32_t` or `std::uint64_t`.
namespace sharded::detail {

/// The tasks of one sort, with its order.
struct sort_kernels {
  std::size_t merge_tile;
  std::function<task_entries(const sort_request&)> sort;
  std::function<task_entries(const split_request&)> split;
  std::function<task_entries(const merge_request&)> merge;
};

/// Precompiled.
template <class Bits, class Payload>
[[nodiscard]] sort_kernels make_radix_kernels(key_code<Bits> code);

inline namespace SHARDED_COMPILER_MODE {

template <class T, class Payload, class Less>
struct merge_sort_twin {
  sort_request request;
  Less less;

  void on_host(const host_launch& /*launch*/) const {
    host::sort_run<T>(request, less, same_key{});
  }
#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    device::merge_sort_run<T, Payload>(launch, request, less);
  }
#endif
};

template <class T, class Less>
struct split_twin {
  split_request request;
  Less less;

  void on_host(const host_launch& launch) const { host::find_splits<T>(launch, request, less); }
#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    device::find_splits<T>(launch, request, less);
  }
#endif
};

template <class T, class Payload, class Less, class Decode>
struct merge_twin {
  merge_request request;
  Less less;
  Decode decode;

  void on_host(const host_launch& /*launch*/) const { host::merge_runs<T>(request, less, decode); }
#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    device::merge_runs<T, Payload>(launch, request, less, decode);
  }
#endif
};

/// All but the sort of a run. `decode` is for the result, and a `Decode{}` changes nothing. The
/// result borrows `less`.
template <class T, class Payload, class Less, class Decode>
[[nodiscard]] sort_kernels make_merge_kernels(const Less& less, Decode decode) {
  const auto split = [&less](const split_request& request) {
    return make_entries(split_twin<T, Less>{request, less});
  };
  const auto merge = [&less, decode](const merge_request& request) {
    return make_entries(merge_twin<T, Payload, Less, Decode>{
        request, less, request.output == merge_output::result ? decode : Decode{}});
  };
  return {.merge_tile = merge_tile<T>, .sort = {}, .split = split, .merge = merge};
}

/// The result borrows `less`.
template <class T, class Payload, class Less>
[[nodiscard]] sort_kernels make_comparison_kernels(const Less& less) {
  sort_kernels kernels = make_merge_kernels<T, Payload>(less, same_key{});
  kernels.sort = [&less](const sort_request& request) {
    return make_entries(merge_sort_twin<T, Payload, Less>{request, less});
  };
  return kernels;
}

template <class Key, class Payload>
[[nodiscard]] sort_kernels make_default_kernels() {
  if constexpr (number<Key>) {
    using bits = unsigned_of_size<sizeof(Key)>;
    return make_radix_kernels<bits, Payload>(key_code<bits>::template ordering<Key>());
  } else {
    static constexpr operator_less less{};
    return make_comparison_kernels<Key, Payload>(less);
  }
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
