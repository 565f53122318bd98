#pragma once

#include <sharded/core/config.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/kernels/rounded.hpp>

#include <cmath>
#include <concepts>
#include <limits>

// Sums of squares that neither overflow nor underflow, as spec/reductions.md defines them.
namespace sharded::detail {

/// The constants leave room for 2^46 terms.
template <real_number T>
struct square_range {
  /// From here up, all that the terms can lose to underflow is less than one rounding of the sum.
  static constexpr T least = std::numeric_limits<T>::min() * T{0x1p46F};
  static constexpr T infinity = std::numeric_limits<T>::infinity();
  /// For the elements of a sum that is below `least`, and of one that overflows.
  static constexpr T up = static_cast<T>(std::same_as<T, float> ? 0x1p96 : 0x1p600);
  static constexpr T down = 1 / up;

  /// Whether a plain sum of squares needs no scaling. A NaN needs none.
  [[nodiscard]] SHARDED_FN static bool holds(T sum) { return !(sum < least) && sum != infinity; }
  [[nodiscard]] SHARDED_FN static T scale_for(T sum) { return sum < least ? T{up} : T{down}; }
};

template <real_number T>
[[nodiscard]] SHARDED_FN T square(T value) {
  return multiply_rounded(value, value);
}

/// A node of the tree. Where the range holds its plain sum, that alone gives the node, so a kernel
/// can try the plain sum of a subtree first, and the bits do not depend on which subtrees it tries.
template <real_number T>
struct square_sum {
  using range = square_range<T>;

  T plain;
  T scaled;  ///< Of the elements times `scale_for(plain)`. Unused if the range holds `plain`.

  [[nodiscard]] SHARDED_FN T scaled_down() const {
    return plain == range::infinity
               ? scaled
               : multiply_rounded(multiply_rounded(plain, range::down), range::down);
  }
  [[nodiscard]] SHARDED_FN T root() const {
    return range::holds(plain) ? std::sqrt(plain) : std::sqrt(scaled) / range::scale_for(plain);
  }
};

struct square_leaf {
  template <real_number T>
  SHARDED_FN square_sum<T> operator()(T value) const {
    const T plain = square(value);
    return {plain, square(multiply_rounded(value, square_range<T>::scale_for(plain)))};
  }
};

/// The same leaves, for which the tree's kernels try plain sums first.
struct square_leaf_with_shortcut : square_leaf {};

struct add_square_sums {
  template <real_number T>
  SHARDED_FN square_sum<T> operator()(const square_sum<T>& a, const square_sum<T>& b) const {
    const T plain = add_rounded(a.plain, b.plain);
    if (plain == square_range<T>::infinity) {
      return {plain, add_rounded(a.scaled_down(), b.scaled_down())};
    }
    return {plain, add_rounded(a.scaled, b.scaled)};
  }
};

}  // namespace sharded::detail
