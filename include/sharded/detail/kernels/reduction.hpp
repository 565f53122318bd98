#pragma once

#include <sharded/core/numbers.hpp>
#include <sharded/detail/kernels/cursors.hpp>
#include <sharded/detail/kernels/entries.hpp>
#include <sharded/detail/kernels/tree.hpp>

#if defined(__CUDACC__)
#include <sharded/detail/kernels/cuda/tree.cuh>
#endif

#include <array>
#include <concepts>
#include <cstddef>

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

/// The values of subtrees. Indices count from where the cursors point.
template <class Term, class Value, class Cursors, class Function, class Op>
struct tree {
  Cursors cursors;
  const Function* function;
  joiner<Value, Op> join;

  [[nodiscard]] Value subtree(std::size_t first, unsigned level) const {
    if constexpr (!std::same_as<Cursors, ungated_t<Cursors>>) {
      const tree<Term, Value, ungated_t<Cursors>, Function, Op> open{ungated(cursors), function,
                                                                     join};
      return is_stopped(cursors) ? Value() : open.subtree(first, level);
    } else if constexpr (order_free<Op, Value>) {
      Value total = leaf(first);
      for (std::size_t i = 1; i < std::size_t{1} << level; ++i) {
        total = join(total, leaf(first + i));
      }
      return total;
    } else {
      if (level == 0 || level == 2 * unrolled_level) {
        return level == 0 ? leaf(first) : two_steps(first);
      }
      const Value left = subtree(first, level - 1);
      return join(left, subtree(first + (std::size_t{1} << (level - 1)), level - 1));
    }
  }

 private:
  static constexpr unsigned unrolled_level = 3;

  [[nodiscard]] Value leaf(std::size_t i) const {
    typename Cursors::frame values;
    cursors.load(i, values);
    auto result = static_cast<Value>(static_cast<Term>(cursors.call_on_host(*function, values)));
    cursors.store(i, values);
    round_leaf(result);
    return result;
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
  /// Left to itself, g++ calls some leaves, and several sums then return slowly through memory.
  [[nodiscard, gnu::flatten]] Value two_steps(std::size_t first) const {
    std::array<slot<Value>, 1U << unrolled_level> parts;
    for (std::size_t k = 0; k < parts.size(); ++k) {
      parts[k].value = unrolled<unrolled_level>(first + (k << unrolled_level),
                                                [this](std::size_t i) { return leaf(i); });
    }
    return unrolled<unrolled_level>(0, [&parts](std::size_t k) { return parts[k].value; });
  }
};

}  // namespace sharded::detail::host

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

  void on_host(const host_launch& launch) const {
    const host::tree<Term, Value, Cursors, Function, Op> tree{cursors, &function, {&op}};
    host::for_each_index(launch, cover.size(), [&](std::size_t i) {
      const subtree next = cover[i];
      nodes[i] = {tree.subtree(next.begin - begin, next.level), next.begin};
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
