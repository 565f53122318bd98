#pragma once

#include <sharded/detail/kernels/tree.hpp>
#include <sharded/sparse/rows.hpp>

#include "sparse/native/row_sum.hpp"

#include <cmath>
#include <cstddef>
#include <cstdint>

// The norm of one row, by one thread.
namespace sharded::detail {

template <norm_kind Kind, class T>
struct norm_terms {
  const T* values;

  SHARDED_FN T operator()(std::size_t k) const noexcept {
    return Kind == norm_kind::two ? square(values[k]) : std::abs(values[k]);
  }
  [[nodiscard]] SHARDED_FN norm_terms from(std::size_t k) const noexcept { return {values + k}; }
};

template <class T>
struct scaled_squares {
  const T* values;
  T scale;

  SHARDED_FN T operator()(std::size_t k) const noexcept {
    return square(multiply_rounded(values[k], scale));
  }
  [[nodiscard]] SHARDED_FN scaled_squares from(std::size_t k) const noexcept {
    return {values + k, scale};
  }
};

/// The 2-norm of a row whose plain sum of squares is out of range.
template <class T>
[[nodiscard, gnu::noinline]] SHARDED_FN T scaled_norm(const T* values, std::size_t length,
                                                      T plain) {
  const T scale = square_range<T>::scale_for(plain);
  return std::sqrt(native::row_sum(scaled_squares<T>{values, scale}, length)) / scale;
}

/// Of values in distinct columns.
template <norm_kind Kind, class T>
[[nodiscard]] SHARDED_FN inline T row_norm(const T* values, std::size_t length) {
  if constexpr (Kind == norm_kind::infinity) {
    T largest = 0;
    for (std::size_t k = 0; k < length; ++k) {
      const T magnitude = std::abs(values[k]);
      largest = magnitude > largest || std::isnan(magnitude) ? magnitude : largest;
    }
    return largest;
  } else if constexpr (Kind == norm_kind::one) {
    return native::row_sum(norm_terms<Kind, T>{values}, length);
  } else {
    const T sum = native::row_sum(norm_terms<Kind, T>{values}, length);
    if (!square_range<T>::holds(sum) && length != 0) [[unlikely]] {
      return scaled_norm(values, length, sum);
    }
    return std::sqrt(sum);
  }
}

[[nodiscard]] SHARDED_FN inline bool ascend(const std::int32_t* columns, std::size_t length) {
  for (std::size_t k = 1; k < length; ++k) {
    if (columns[k - 1] >= columns[k]) {
      return false;
    }
  }
  return true;
}

/// The size of the hash table of `merge_repeats`, which is thus at most half full.
inline constexpr std::size_t slots_per_entry = 2;

/// Writes each column's sum, in stored order, in the place of its first entry, and zeros in the
/// places of its others.
template <class T>
SHARDED_FN void merge_repeats(const std::int32_t* columns, const T* values, std::size_t length,
                              std::int32_t* table, T* merged) {
  constexpr std::int32_t empty = -1;
  const std::size_t slots = slots_per_entry * length;
  for (std::size_t slot = 0; slot < slots; ++slot) {
    table[slot] = empty;
  }
  for (std::size_t k = 0; k < length; ++k) {
    // Two rounds, so that no stride of the columns makes them collide.
    constexpr std::uint32_t golden_ratio = 0x9E3779B9U;
    std::uint32_t hash = static_cast<std::uint32_t>(columns[k]) * golden_ratio;
    hash = (hash ^ (hash >> 16U)) * golden_ratio;
    std::size_t slot = (hash * slots) >> 32U;
    while (table[slot] != empty && columns[table[slot]] != columns[k]) {
      slot = slot + 1 < slots ? slot + 1 : 0;
    }
    if (const std::int32_t first = table[slot]; first == empty) {
      table[slot] = static_cast<std::int32_t>(k);
      merged[k] = values[k];
    } else {
      merged[first] = add_rounded(merged[first], values[k]);
      merged[k] = 0;
    }
  }
}

}  // namespace sharded::detail
