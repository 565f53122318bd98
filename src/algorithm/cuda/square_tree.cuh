#pragma once

#include <sharded/detail/kernels/cuda/tree.cuh>
#include <sharded/detail/kernels/tree.hpp>
#include <sharded/places/atomic.hpp>

#include <cstddef>

namespace sharded::detail::device {

/// Takes the plain sum of a warp's leaves, and reads them again only if that is out of range.
template <unsigned Rows, class T>
struct warp_subtree<Rows, square_sum<T>, square_sum<T>, square_leaf_with_shortcut> {
  template <class Cursors, class Op>
  __device__ __forceinline__ static square_sum<T> fold(std::size_t first, load_policy loads,
                                                       const Cursors& cursors,
                                                       const square_leaf& /*function*/,
                                                       const joiner<square_sum<T>, Op>& join) {
    slot<T> rows[Rows];
    load_rows<T>(rows, first, loads, cursors, pass_through{});
    atomic_word<T> bits = 0;
#pragma unroll
    for (unsigned row = 0; row < Rows; ++row) {
      bits |= copy_bits<atomic_word<T>>(rows[row].value);
      rows[row].value = square(rows[row].value);
    }
    warp::fold_rows(rows, [](T a, T b) { return add_rounded(a, b); });
    const T plain = rows[0].value;
    // Zeros are common, and their sum is below the range.
    if (__any_sync(~0U, warp::lane() == 0 && square_range<T>::holds(plain)) != 0 ||
        __all_sync(~0U, (bits << 1U) == 0) != 0) {
      return {plain, 0};
    }
    square_sum<T> sum = fold_run<Rows>(cursors.item.data + first + (warp::lane() * Rows), join);
    warp::fold_lanes(sum, 1, warp::lanes, warp::lanes, join);
    return sum;
  }

 private:
  /// A lane takes consecutive leaves, which needs fewer registers than rows do.
  template <unsigned Count, class Join>
  __device__ __forceinline__ static square_sum<T> fold_run(const T* values, const Join& join) {
    if constexpr (Count == 1) {
      return square_leaf{}(*values);
    } else {
      const square_sum<T> left = fold_run<Count / 2>(values, join);
      return join(left, fold_run<Count / 2>(values + (Count / 2), join));
    }
  }
};

}  // namespace sharded::detail::device
