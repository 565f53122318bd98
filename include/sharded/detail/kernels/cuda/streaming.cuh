#pragma once

#include <sharded/core/numbers.hpp>
#include <sharded/detail/kernels/cursors.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

// An input far larger than the L2 cache would push out the partial results and the code of the
// kernels that follow. Loads that are evicted first save those a trip to memory each.
namespace sharded::detail::device {

enum class load_policy : std::uint8_t { cached, streaming };

/// Of a piece's input. Smaller ones may be in the cache again for the next call.
inline constexpr std::size_t streaming_bytes = std::size_t{64} << 20U;

template <class T>
concept streamable = real_number<T> || (number<T> && sizeof(T) >= 4);

/// Whether the cursors only read arrays of numbers.
template <class Cursors>
inline constexpr bool can_stream = false;

template <class Indices, streamable... Values>
inline constexpr bool
    can_stream<cursor_pack<Indices, element_cursor<access_mode::read, Values>...>> = true;

/// Clang, which only lints this file, lacks the intrinsic.
template <class T>
[[nodiscard]] __device__ __forceinline__ T load_once(const T* address) {
#if defined(__NVCC__)
  return __ldcs(address);
#else
  return *address;
#endif
}

template <std::size_t... Index, class... Cursors, class Frame>
__device__ void load_streaming(const cursor_pack<std::index_sequence<Index...>, Cursors...>& from,
                               std::size_t i, Frame& values) {
  ((static_cast<indexed<Index, slot<typename Cursors::value_type>>&>(values).item.value =
        load_once(static_cast<const indexed<Index, Cursors>&>(from).item.data + i)),
   ...);
}

}  // namespace sharded::detail::device
