#pragma once

#include <sharded/core/config.hpp>

#include <algorithm>
#include <cstddef>

// A tile may be overwritten before the next has read its last element, so a first task saves the
// element before each tile.
namespace sharded::detail {

inline constexpr unsigned difference_threads = 256;

template <class T>
inline constexpr unsigned difference_items =
    static_cast<unsigned>(std::clamp<std::size_t>(64 / sizeof(T), 1, 8));

template <class T>
inline constexpr std::size_t difference_tile =
    std::size_t{difference_threads} * difference_items<T>;

template <class T, class Operator>
struct difference_tiles {
  const T* in;
  T* out;
  std::size_t count;
  const T* previous;  ///< The element before `in[0]`; null at the start of the array.
  T* borders;         ///< One for each tile.
  Operator op;

  /// Saves the element before a tile.
  SHARDED_FN void operator()(std::size_t tile) const {
    if (tile != 0) {
      borders[tile] = in[(tile * difference_tile<T>)-1];
    } else if (previous != nullptr) {
      borders[0] = *previous;
    }
  }

  [[nodiscard]] SHARDED_FN T result(std::size_t i) const {
    if (i == 0 && previous == nullptr) {
      return in[0];
    }
    const T* const before =
        i % difference_tile<T> == 0 ? borders + (i / difference_tile<T>) : in + i - 1;
    return static_cast<T>(op(in[i], *before));
  }
};

}  // namespace sharded::detail
