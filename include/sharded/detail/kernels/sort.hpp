#pragma once

#include <sharded/detail/kernels/entries.hpp>
#include <sharded/detail/kernels/operators.hpp>
#include <sharded/detail/kernels/sorted_runs.hpp>

#if defined(__CUDACC__)
#include <sharded/detail/kernels/cuda/merge.cuh>
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <vector>

namespace sharded::detail::host {

inline void copy_payload(std::size_t bytes, const run_view& to, std::size_t at,
                         const run_view& from, std::size_t index) {
  if (bytes != 0) {
    std::memcpy(static_cast<std::byte*>(to.payload) + (at * bytes),
                static_cast<const std::byte*>(from.payload) + (index * bytes), bytes);
  }
}

/// The indices below `count`, in order. Unlike the standard sorts, merging stays in bounds whatever
/// `before` answers.
template <class Before>
[[nodiscard]] std::vector<std::uint32_t> stable_order(std::size_t count, const Before& before) {
  std::vector<std::uint32_t> order(count);
  std::vector<std::uint32_t> merged(count);
  std::iota(order.begin(), order.end(), 0U);
  const auto at = [&](std::size_t i) { return order.data() + std::min(i, count); };
  for (std::size_t width = 1; width < count; width *= 2) {
    for (std::size_t i = 0; i < count; i += 2 * width) {
      std::merge(at(i), at(i + width), at(i + width), at(i + (2 * width)), &merged[i], before);
    }
    order.swap(merged);
  }
  return order;
}

/// Sorts by `less` on the keys as `encode` makes them, and stores them in that form.
template <class T, class Less, class Encode>
void sort_run(const sort_request& request, const Less& less, const Encode& encode) {
  const T* const keys = static_cast<const T*>(request.from.keys);
  const std::vector<std::uint32_t> order =
      stable_order(request.from.size, [&](std::uint32_t a, std::uint32_t b) {
        return static_cast<bool>(less(encode(keys[a]), encode(keys[b])));
      });
  for (std::size_t i = 0; i < order.size(); ++i) {
    static_cast<T*>(request.to.keys)[i] = encode(keys[order[i]]);
    copy_payload(request.payload_bytes, request.to, i, request.from, order[i]);
  }
}

template <class T, class Less>
void find_splits(const host_launch& launch, const split_request& request, const Less& less) {
  for_each_index(launch, request.cut_count(), [&](std::size_t cut) {
    request.cuts[cut] = first_failing(std::size_t{0}, request.runs[cut % request.count].size,
                                      cut_test<T, Less>{request, cut, less});
  });
}

template <class T, class Less, class Decode>
void merge_runs(const merge_request& request, const Less& less, const Decode& decode) {
  const T* const a = static_cast<const T*>(request.a.keys);
  const T* const b = static_cast<const T*>(request.b.keys);
  std::size_t i = 0;
  std::size_t j = 0;
  for (std::size_t at = 0; at < request.to.size; ++at) {
    const bool from_b =
        i == request.a.size || (j < request.b.size && static_cast<bool>(less(b[j], a[i])));
    const std::size_t index = from_b ? j++ : i++;
    const T& key = (from_b ? b : a)[index];
    static_cast<T*>(request.to.keys)[at] = decode(key);
    copy_payload(request.payload_bytes, request.to, at, from_b ? request.b : request.a, index);
  }
}

}  // namespace sharded::detail::host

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
struct merge_sort_kernel {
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
struct split_kernel {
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
struct merge_kernel {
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
    return make_entries(split_kernel<T, Less>{request, less});
  };
  const auto merge = [&less, decode](const merge_request& request) {
    return make_entries(merge_kernel<T, Payload, Less, Decode>{
        request, less, request.output == merge_output::result ? decode : Decode{}});
  };
  return {.merge_tile = merge_tile<T>, .sort = {}, .split = split, .merge = merge};
}

/// The result borrows `less`.
template <class T, class Payload, class Less>
[[nodiscard]] sort_kernels make_comparison_kernels(const Less& less) {
  sort_kernels kernels = make_merge_kernels<T, Payload>(less, same_key{});
  kernels.sort = [&less](const sort_request& request) {
    return make_entries(merge_sort_kernel<T, Payload, Less>{request, less});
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
