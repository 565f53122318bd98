#pragma once

#include <sharded/kernels/host/for_each_index.hpp>
#include <sharded/kernels/sorted_runs.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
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
