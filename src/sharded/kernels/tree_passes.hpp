#pragma once

#include <sharded/kernels/operators.hpp>
#include <sharded/kernels/square_sum.hpp>
#include <sharded/kernels/subtrees.hpp>

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>

// How far a place climbs the tree. On a GPU a block takes a subtree, and a pass takes the tiles of
// the pass before as its leaves. No choice here changes a result.
namespace sharded::detail {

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
    std::clamp<std::size_t>(160 / std::max(Cursors::frame_bytes, leaf_bytes<Value>), 1, 16)));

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
