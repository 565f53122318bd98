#pragma once

#include <sharded/core/checked.hpp>
#include <sharded/core/config.hpp>

#include <bit>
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
    const std::size_t half = border & (0 - border);
    return border != 0 && half <= border - begin && half <= end - border;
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
/// them.
///
/// The two sides of index b are joined at the height of b's lowest set bit, so the borders are
/// closed from the least aligned to the most.
template <class T, class Join>
[[nodiscard]] T fold_subtrees(subtree_value<T>* nodes, std::size_t count, const Join& join) {
  // The first `waiting` nodes are a stack whose borders have falling heights.
  std::size_t waiting = 1;
  const auto close_below = [&](int height) {
    for (; waiting > 1 && std::countr_zero(nodes[waiting - 1].begin) < height; --waiting) {
      nodes[waiting - 2].value = join(nodes[waiting - 2].value, nodes[waiting - 1].value);
    }
  };
  for (std::size_t i = 1; i < count; ++i) {
    close_below(std::countr_zero(nodes[i].begin));
    nodes[waiting++] = nodes[i];
  }
  close_below(std::numeric_limits<std::size_t>::digits);
  return nodes[0].value;
}

}  // namespace sharded::detail
