#pragma once

#include <sharded/kernels/host/tree.hpp>
#include <sharded/kernels/square_sum.hpp>

#include <cstddef>
#include <cstring>

namespace sharded::detail::host {

/// Takes the plain sum of each tile, and scales only in a tile where that is out of range.
template <class T, class Cursors, class Op>
struct tree<square_sum<T>, square_sum<T>, Cursors, square_leaf_with_shortcut, Op> {
  Cursors cursors;
  const square_leaf* function;
  joiner<square_sum<T>, Op> join;

  [[nodiscard]] square_sum<T> subtree(std::size_t first, unsigned level) const {
    if (level > tile_level) {
      const square_sum<T> left = subtree(first, level - 1);
      return join(left, subtree(first + (std::size_t{1} << (level - 1)), level - 1));
    }
    if (are_zeros(cursors.item.data + first, std::size_t{1} << level)) {
      return {};
    }
    const auto term = [](T value) { return square(value); };
    const auto add = [](T a, T b) { return add_rounded(a, b); };
    const tree<T, T, Cursors, decltype(term), decltype(add)> plain{cursors, &term, {&add}};
    if (const T sum = plain.subtree(first, level); square_range<T>::holds(sum)) {
      return {sum, 0};
    }
    return tree<square_sum<T>, square_sum<T>, Cursors, square_leaf, Op>{cursors, function, join}
        .subtree(first, level);
  }

 private:
  static constexpr unsigned tile_level = 12;

  /// Zeros are common, and their sum is below the range.
  [[nodiscard]] static bool are_zeros(const T* values, std::size_t count) noexcept {
    // NOLINTNEXTLINE(*-memory-comparison, cert-*): zeros of both signs only miss the shortcut.
    return values[0] == 0 && std::memcmp(values, values + 1, (count - 1) * sizeof(T)) == 0;
  }
};

}  // namespace sharded::detail::host
