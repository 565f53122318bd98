#pragma once

#include <sharded/core/config.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/operators.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <limits>

// Every reduction is one pairwise tree over global indices (spec/reductions.md). Any range of
// indices is a few whole subtrees of it, so their values are all that places need to exchange.
namespace sharded::detail {

/// The `2^level` leaves from `begin`, which is a multiple of their number.
struct subtree {
  std::size_t begin;
  unsigned level;
};

/// The fewest subtrees of level `top` or less that make up a range, in order: a run of rising
/// levels, then the tiles, which have level `top`, then a run of falling levels.
class subtree_cover {
 public:
  /// `top` is below 64.
  subtree_cover(std::size_t begin, std::size_t end, unsigned top) noexcept : top_(top) {
    const std::size_t tile = std::size_t{1} << top;
    std::size_t first = round_up(begin, tile);
    std::size_t last = end - (end % tile);
    if (first > last) {
      // The range lies inside a tile, so the runs meet at its most aligned index.
      first = last = begin == end ? end : end - (end % std::bit_floor(begin ^ end));
    }
    tiles_begin_ = first;
    tiles_ = (last - first) >> top;
    rising_leaves_ = first - begin;
    falling_leaves_ = end - last;
    rising_ = static_cast<std::size_t>(std::popcount(rising_leaves_));
    size_ = rising_ + tiles_ + static_cast<std::size_t>(std::popcount(falling_leaves_));
  }

  [[nodiscard]] SHARDED_FN std::size_t begin() const { return tiles_begin_ - rising_leaves_; }
  [[nodiscard]] SHARDED_FN unsigned top() const { return top_; }
  [[nodiscard]] SHARDED_FN std::size_t size() const { return size_; }
  [[nodiscard]] SHARDED_FN std::size_t rising() const { return rising_; }
  [[nodiscard]] SHARDED_FN std::size_t tiles() const { return tiles_; }

  [[nodiscard]] SHARDED_FN subtree operator[](std::size_t index) const {
    if (index < rising_) {
      const std::size_t ahead = without_lowest_bits(rising_leaves_, index);
      return {tiles_begin_ - ahead, lowest_bit(ahead)};
    }
    if (index - rising_ < tiles_) {
      return {tiles_begin_ + ((index - rising_) << top_), top_};
    }
    const std::size_t through = without_lowest_bits(falling_leaves_, size_ - 1 - index);
    return {tiles_begin_ + (tiles_ << top_) + without_lowest_bits(through, 1), lowest_bit(through)};
  }

  /// The cover of the tiles, each taken as one leaf.
  [[nodiscard]] subtree_cover above(unsigned top) const noexcept {
    return {tiles_begin_ >> top_, (tiles_begin_ >> top_) + tiles_, top};
  }

 private:
  SHARDED_FN static std::size_t without_lowest_bits(std::size_t bits, std::size_t count) {
    for (; count != 0; --count) {
      bits &= bits - 1;
    }
    return bits;
  }
  SHARDED_FN static unsigned lowest_bit(std::size_t bits) {
    unsigned position = 0;
    for (; (bits & 1U) == 0; bits >>= 1U) {
      ++position;
    }
    return position;
  }

  std::size_t tiles_begin_;
  std::size_t tiles_;
  std::size_t rising_leaves_;  // Each set bit is a subtree.
  std::size_t falling_leaves_;
  std::size_t rising_;
  std::size_t size_;
  unsigned top_;
};

/// The value of a subtree, which ends where the next in its table begins.
template <class T>
struct subtree_value {
  T value;
  std::size_t begin;
  unsigned other_end = 0;  ///< A kernel's note, while it folds the table.
};

/// The indices that some subtrees make up. By default it is all of them.
struct leaf_range {
  std::size_t begin = 0;
  std::size_t end = std::numeric_limits<std::size_t>::max();

  /// Whether the two sides of a border between subtrees are joined within the range.
  [[nodiscard]] SHARDED_FN bool joins_at(std::size_t border) const {
    const std::size_t side = border & (0 - border);
    return border != 0 && side <= border - begin && side <= end - border;
  }
  /// The fewest subtrees that make it up.
  [[nodiscard]] std::size_t subtree_count() const noexcept {
    return subtree_cover(begin, end, std::numeric_limits<std::size_t>::digits - 1).size();
  }
};

/// Subtrees that follow one another, to be joined as far as `leaves` allows. That overwrites them.
template <class T>
struct subtree_table {
  subtree_value<T>* nodes;
  std::size_t count;
  leaf_range leaves;
  subtree_value<T>*
      kept;  ///< Takes those that are left. Null if the leaves are all, and give a root.
};

/// The root, from one or more subtrees that make up a subtree, or begin at index 0. It overwrites
/// them. `nodes[i]` is a `subtree_value`.
///
/// The two sides of index b are joined at the height of b's lowest set bit, so the borders are
/// closed from the least aligned to the most.
template <class Nodes, class Join>
[[nodiscard]] constexpr auto fold_subtrees(const Nodes& nodes, std::size_t count,
                                           const Join& join) {
  const auto height = [](std::size_t border) { return border & (0 - border); };
  // The first `waiting` nodes are a stack whose borders have falling heights. The node after them
  // stays out of memory, since g++ 13 would vectorize a loop that passes it on through there.
  auto value = nodes[0].value;
  std::size_t begin = nodes[0].begin;
  for (std::size_t i = 1, waiting = 0;; ++i) {
    while (waiting != 0 && (i == count || height(begin) < height(nodes[i].begin))) {
      --waiting;
      value = join(nodes[waiting].value, value);
      begin = nodes[waiting].begin;
    }
    if (i == count) {
      return value;
    }
    nodes[waiting].value = value;
    nodes[waiting++].begin = begin;
    value = nodes[i].value;
    begin = nodes[i].begin;
  }
}

// Sums of squares that neither overflow nor underflow, as spec/reductions.md defines them.

/// The constants leave room for 2^46 terms.
template <real_number T>
struct square_range {
  /// From here up, all that the terms can lose to underflow is less than one rounding of the sum.
  static constexpr T least = std::numeric_limits<T>::min() * static_cast<T>(0x1p46);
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

// How far a place climbs the tree. On a GPU a block takes a subtree, and a pass takes the tiles of
// the pass before as its leaves. No choice here changes a result.

inline constexpr unsigned tree_threads = 256;

/// What a leaf usually takes of a thread's registers.
template <class Value>
inline constexpr std::size_t leaf_bytes = sizeof(Value);

template <class T>
inline constexpr std::size_t leaf_bytes<square_sum<T>> = sizeof(T);

/// Leaves a thread takes: enough loads in flight to fill the memory pipeline, while they still fit
/// in registers.
template <class Cursors, class Value>
inline constexpr unsigned tree_rows = static_cast<unsigned>(std::bit_floor(
    std::clamp<std::size_t>(160 / std::max(Cursors::row_bytes, leaf_bytes<Value>), 1, 16)));

/// The levels that one pass climbs.
template <class Cursors, class Value>
inline constexpr auto pass_levels =
    static_cast<unsigned>(std::countr_zero(tree_threads * tree_rows<Cursors, Value>));

struct pass_plan {
  subtree_cover cover;   ///< The subtrees that the last pass leaves.
  std::size_t partials;  ///< The values that the passes hand on to one another.
};

/// So few that the root's block joins them faster than another pass would.
inline constexpr std::size_t few_tiles = 512;

/// Climbs until no more than `most_tiles` are left, which is not zero.
[[nodiscard]] inline pass_plan plan_passes(std::size_t begin, std::size_t end,
                                           unsigned first_levels, unsigned later_levels,
                                           std::size_t most_tiles = few_tiles) noexcept {
  pass_plan plan{.cover = {begin, end, first_levels}, .partials = 0};
  while (plan.cover.tiles() > most_tiles) {
    plan.partials += plan.cover.tiles();
    plan.cover = {begin, end, plan.cover.top() + later_levels};
  }
  return plan;
}

/// A base of the library's operators that commute.
struct commutative {};

/// Whether every order gives the tree's result, so that a kernel may take the cheapest.
template <class Op, class Value>
concept order_free = std::derived_from<Op, commutative> && std::integral<Value>;

/// The callable of a reduction that has none.
struct pass_through {
  template <class T>
  SHARDED_FN T operator()(const T& value) const {
    return value;
  }
};

}  // namespace sharded::detail
