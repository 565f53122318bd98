#pragma once

#include <sharded/core/numbers.hpp>
#include <sharded/detail/kernels/cursors.hpp>
#include <sharded/detail/kernels/entries.hpp>
#include <sharded/detail/kernels/tree.hpp>

#if defined(__CUDACC__)
#include <sharded/detail/kernels/cuda/tree.cuh>
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <span>

namespace sharded::detail {

/// Addition that is never fused and never overflows: integers wrap.
struct add_numbers : commutative {
  template <number T>
  SHARDED_FN T operator()(T a, T b) const {
    if constexpr (real_number<T>) {
      return add_rounded(a, b);
    } else {
      return static_cast<T>(static_cast<wrapping_t<T>>(a) + static_cast<wrapping_t<T>>(b));
    }
  }

  template <number T, std::size_t Count>
  SHARDED_FN std::array<T, Count> operator()(std::array<T, Count> a,
                                             const std::array<T, Count>& b) const {
    for (std::size_t k = 0; k < Count; ++k) {
      a[k] = (*this)(a[k], b[k]);
    }
    return a;
  }
};

}  // namespace sharded::detail

namespace sharded::detail::host {

/// Keeps the optimizer from fusing a callable's last multiplication into the sum.
template <class T>
void round_leaf([[maybe_unused]] T& leaf) noexcept {
  if constexpr (real_number<T>) {
    leaf = rounded(leaf);
  }
}

template <real_number T, std::size_t Count>
void round_leaf(std::array<T, Count>& leaves) noexcept {
  for (T& leaf : leaves) {
    leaf = rounded(leaf);
  }
}

template <class Value, class Op>
struct joiner {
  const Op* op;
  Value operator()(const Value& left, const Value& right) const {
    return static_cast<Value>((*op)(left, right));
  }
};

/// The root of the tree over a power of two of terms, which it overwrites.
template <real_number T>
[[nodiscard]] T pairwise_sum(instruction_set instructions, std::span<T> terms) noexcept;

/// A real number, or an array of them, as an array.
template <real_number T>
[[nodiscard]] std::array<T, 1> components(T value) noexcept {
  return {value};
}

template <real_number T, std::size_t Count>
[[nodiscard]] std::array<T, Count> components(const std::array<T, Count>& values) noexcept {
  return values;
}

template <class Op, class Value>
concept sum_of_reals =
    std::derived_from<Op, add_numbers> && requires(Value value) { host::components(value); };

/// The values of subtrees. Indices count from where the cursors point.
template <class Term, class Value, class Cursors, class Function, class Op>
struct tree {
  Cursors cursors;
  const Function* function;
  joiner<Value, Op> join;
  instruction_set instructions;

  [[nodiscard]] Value subtree(std::size_t first, unsigned level) const {
    const std::size_t count = std::size_t{1} << level;
    if (level == 0) {
      return leaf(first);
    }
    if constexpr (order_free<Op, Value>) {
      return in_any_order(first, count);
    } else {
      if constexpr (sum_of_reals<Op, Value>) {
        if (level >= joined_level && count <= buffered_terms << joined_level) {
          return through_buffer(first, count >> joined_level);
        }
      } else if (level == 2 * unrolled_level) {
        return two_steps(first);
      }
      const Value left = subtree(first, level - 1);
      return join(left, subtree(first + (count / 2), level - 1));
    }
  }

 private:
  static constexpr unsigned unrolled_level = 3;
  /// Joining a few leaves at once shortens the second loop, during which no memory is read.
  static constexpr unsigned joined_level = Cursors::frame_bytes <= 16 ? 3 : 1;
  static constexpr std::size_t buffered_terms =
      std::bit_floor(std::clamp<std::size_t>(8192 / sizeof(Value), 2, 1024U >> joined_level));
  /// The additions between the loads leave too few of them in flight to keep the memory busy, so
  /// each few leaves first ask for some that lie further on.
  static constexpr std::size_t prefetched_leaves = 64;
  static constexpr std::size_t prefetch_distance = 512;

  [[nodiscard]] Value leaf(std::size_t i) const {
    typename Cursors::frame values;
    cursors.load(i, values);
    auto result = static_cast<Value>(static_cast<Term>(cursors.call_on_host(*function, values)));
    cursors.store(i, values);
    round_leaf(result);
    return result;
  }

  [[nodiscard]] Value in_any_order(std::size_t first, std::size_t count) const {
    Value result = leaf(first);
    vectorized(instructions, [&result, first, count, at = *this] {
      Value total = result;
      for (std::size_t i = first + 1; i < first + count; ++i) {
        total = at.join(total, at.leaf(i));
      }
      result = total;
    });
    return result;
  }

  /// `count` small subtrees are found in one loop and added in another, so that both use vectors.
  [[nodiscard]] Value through_buffer(std::size_t first, std::size_t count) const {
    using reals = decltype(host::components(std::declval<Value>()));
    using real = typename reals::value_type;
    // NOLINTNEXTLINE(*-member-init): all that is read is written first.
    alignas(64) std::array<std::array<real, buffered_terms>, std::tuple_size_v<reals>> terms;
    const auto find_term = [&terms, first, at = *this](std::size_t i) {
      const reals leaves = host::components(at.template unrolled<joined_level>(
          first + (i << joined_level), [&at](std::size_t j) { return at.leaf(j); }));
      for (std::size_t k = 0; k < leaves.size(); ++k) {
        terms[k][i] = leaves[k];
      }
    };
    vectorized(instructions, [&find_term, first, count, from = cursors] {
      const std::size_t stretch = std::min<std::size_t>(count, prefetched_leaves >> joined_level);
      for (std::size_t i = 0; i < count; i += stretch) {
        from.template prefetch<prefetched_leaves>(first + (i << joined_level) + prefetch_distance);
        independent_loop({i, i + stretch}, find_term);
      }
    });
    reals sums{};
    for (std::size_t k = 0; k < sums.size(); ++k) {
      sums[k] = pairwise_sum(instructions, std::span<real>(terms[k].data(), count));
    }
    return std::bit_cast<Value>(sums);
  }

  template <unsigned Level, class Leaf>
  [[nodiscard, gnu::always_inline]] Value unrolled(std::size_t first, const Leaf& at) const {
    if constexpr (Level == 0) {
      return at(first);
    } else {
      const Value left = unrolled<Level - 1>(first, at);
      return join(left, unrolled<Level - 1>(first + (std::size_t{1} << (Level - 1)), at));
    }
  }

  /// Enough leaves to hide the cost of a recursive call, from few copies of the callable.
  /// Left to itself, g++ calls some leaves, and several values then return slowly through memory.
  [[nodiscard, gnu::flatten]] Value two_steps(std::size_t first) const {
    std::array<slot<Value>, 1U << unrolled_level> parts;
    for (std::size_t k = 0; k < parts.size(); ++k) {
      parts[k].value = unrolled<unrolled_level>(first + (k << unrolled_level),
                                                [this](std::size_t i) { return leaf(i); });
    }
    return unrolled<unrolled_level>(0, [&parts](std::size_t k) { return parts[k].value; });
  }
};

/// The root over a power of two of values, which it overwrites.
template <class Value, class Join>
[[nodiscard]] Value fold_pairs(Value* values, std::size_t count, const Join& join) {
  for (; count > 1; count /= 2) {
    for (std::size_t i = 0; i < count / 2; ++i) {
      values[i] = join(values[2 * i], values[(2 * i) + 1]);
    }
  }
  return *values;
}

}  // namespace sharded::detail::host

namespace sharded::detail {

/// The `init` of a sum that has none. Adding -0 changes no value, where +0 would change -0.
template <number T>
[[nodiscard]] T start_of_sum(std::size_t terms) noexcept {
  return static_cast<T>(terms == 0 ? 0.0 : -0.0);
}

template <class T>
struct store_result {
  T* target;
  SHARDED_FN void operator()(const T& total) const { *target = total; }
};

template <class T, std::size_t Count>
struct store_results {
  std::array<T*, Count> targets;
  SHARDED_FN void operator()(const std::array<T, Count>& totals) const {
    for (std::size_t k = 0; k < Count; ++k) {
      *targets[k] = totals[k];
    }
  }
};

inline namespace SHARDED_COMPILER_MODE {

/// Writes the value of each subtree of the plan's cover to `nodes`. A leaf is the function's result
/// converted to `Term` and then to `Value`. The cursors point at `begin`.
template <class Term, class Value, class Cursors, class Function, class Op>
struct subtrees_kernel {
  std::size_t begin;
  std::size_t end;
  subtree_cover cover;
  subtree_value<Value>* nodes;
  Value* partials;
  Cursors cursors;
  Function function;
  Op op;

  /// A cover with few and large subtrees takes a first stage, which leaves tiles in `partials`.
  [[nodiscard]] host_grid grid() const noexcept {
    return {.bytes = (end - begin) * Cursors::frame_bytes,
            .stages = cover.top() > pass_levels<Cursors, Value> ? 2U : 1U};
  }

  void on_host(const host_launch& launch) const {
    constexpr unsigned tile_level = pass_levels<Cursors, Value>;
    const bool has_tiles = cover.top() > tile_level;
    const bool finds_tiles = has_tiles && launch.stage == 0;
    const subtree_cover tiles(begin, end, tile_level);
    const std::size_t first_tile = round_up(begin, std::size_t{1} << tile_level);
    const auto open = ungated(cursors).hoisted();
    const host::tree<Term, Value, std::remove_const_t<decltype(open)>, Function, Op> tree{
        open, &function, {&op}, launch.instructions};
    const auto value_of = [&](subtree node) -> Value {
      if constexpr (!std::same_as<Cursors, ungated_t<Cursors>>) {
        if (is_stopped(cursors)) {
          return Value();
        }
      }
      if (finds_tiles || !has_tiles || node.level < tile_level) {
        return tree.subtree(node.begin - begin, node.level);
      }
      return host::fold_pairs(partials + ((node.begin - first_tile) >> tile_level),
                              std::size_t{1} << (node.level - tile_level), tree.join);
    };
    host::for_each_index(launch, finds_tiles ? tiles.tiles() : cover.size(), [&](std::size_t i) {
      const subtree node = finds_tiles ? tiles[tiles.rising() + i] : cover[i];
      const Value value = value_of(node);
      if (finds_tiles) {
        partials[i] = value;
      } else {
        nodes[i] = {value, node.begin};
      }
    });
  }

#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    const device::tree_pass<Value> first{.cover = {begin, end, pass_levels<Cursors, Value>},
                                         .leaf_level = 0,
                                         .nodes = nodes,
                                         .node_count = cover.size(),
                                         .partials = partials};
    device::climb_tree<Term>(launch, first, cover.top(), cursors, function, op);
  }
#endif
};

/// Joins the table. If that gives the root it calls `store(op(init, root))`, or `store(init)` if
/// there are no nodes.
template <class Value, class Op, class Store>
struct root_kernel {
  subtree_table<Value> table;
  Value init;
  Op op;
  Store store;

  void on_host(const host_launch& /*launch*/) const {
    const host::joiner<Value, Op> join{&op};
    auto [nodes, count, leaves, kept] = table;
    if (kept == nullptr) {
      store(count == 0 ? init : join(init, fold_subtrees(nodes, count, join)));
      return;
    }
    for (std::size_t first = 0, next = 1; first < count; ++next) {
      if (next == count || !leaves.joins_at(nodes[next].begin)) {
        *kept++ = {fold_subtrees(nodes + first, next - first, join), nodes[first].begin};
        first = next;
      }
    }
  }

#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    device::fold_root(launch, table, init, op, store);
  }
#endif
};

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
