#pragma once

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/cursors.hpp>

#include <cstddef>
#include <cstring>

// The pairwise tree inside a warp, for any trivially copyable type. All 32 lanes make each call.
namespace sharded::detail::device::warp {

inline constexpr unsigned lanes = 32;

[[nodiscard]] __device__ inline unsigned lane() {
  return threadIdx.x % lanes;
}

/// A value as registers. Choosing between two structs would put both in local memory.
template <class T>
struct words {
  static constexpr std::size_t count = ceil_div(sizeof(T), sizeof(unsigned));
  unsigned word[count];

  [[nodiscard]] __device__ static words of(const T& value) {
    words result{};
    memcpy(result.word, &value, sizeof(T));
    return result;
  }
  [[nodiscard]] __device__ T value() const {
    slot<T> result;
    memcpy(static_cast<void*>(&result.value), word, sizeof(T));
    return result.value;
  }
  [[nodiscard]] __device__ words unless(bool replace, words other) const {
    for (std::size_t i = 0; i < count; ++i) {
      other.word[i] = replace ? other.word[i] : word[i];
    }
    return other;
  }
  /// What the lane whose number differs in this bit holds.
  [[nodiscard]] __device__ words exchanged(unsigned bit) const {
    words result;
    for (std::size_t i = 0; i < count; ++i) {
      result.word[i] = __shfl_xor_sync(~0U, word[i], static_cast<int>(bit));
    }
    return result;
  }
};

/// Joins lanes `first_bit` apart, then twice that, while the distance is below `end_bit`. Results
/// gather in the lower lanes. Only lanes below `holders` have a value, and only they call `join`.
template <class T, class Join>
__device__ void fold_lanes(T& value, unsigned first_bit, unsigned end_bit, unsigned holders,
                           const Join& join) {
  bool active = lane() < holders;
  for (unsigned bit = first_bit; bit < end_bit; bit *= 2) {
    const words<T> right = words<T>::of(value).exchanged(bit);
    active = active && (lane() & bit) == 0;
    if (active) {
      value = join(value, right.value());
    }
  }
}

/// Each step halves the rows that a lane holds: of two lanes, the lower takes the pair in the even
/// row and the upper that in the odd row. So a leaf costs one shuffle, where a row alone costs
/// five.
template <unsigned Bit, class T, unsigned Rows, class Join>
__device__ __forceinline__ void transpose_rows(slot<T> (&rows)[Rows], const Join& join) {
  if constexpr (Bit < Rows) {
    const bool upper = (lane() & Bit) != 0;
#pragma unroll
    for (unsigned row = 0; row < Rows; row += 2 * Bit) {
      const auto even = words<T>::of(rows[row].value);
      const auto odd = words<T>::of(rows[row + Bit].value);
      const auto other = odd.unless(upper, even).exchanged(Bit);
      rows[row].value = join(even.unless(upper, other).value(), other.unless(upper, odd).value());
    }
    transpose_rows<2 * Bit>(rows, join);
  }
}

/// Leaf `32 * row + lane` is in `rows[row]`, as coalesced loads leave it. Lane 0 ends with the
/// root in `rows[0]`.
template <class T, unsigned Rows, class Join>
__device__ __forceinline__ void fold_rows(slot<T> (&rows)[Rows], const Join& join) {
  transpose_rows<1>(rows, join);
  // A lane now has `Rows` consecutive leaves of row `lane % Rows`.
  fold_lanes(rows[0].value, Rows, lanes, lanes, join);
  fold_lanes(rows[0].value, 1, Rows, Rows, join);
}

}  // namespace sharded::detail::device::warp
