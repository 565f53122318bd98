#pragma once

#include <sharded/core/numbers.hpp>
#include <sharded/kernels/entries.hpp>
#include <sharded/kernels/host/tree.hpp>
#include <sharded/kernels/rounded.hpp>
#include <sharded/kernels/tree_passes.hpp>

#if defined(__CUDACC__)
#include <sharded/kernels/cuda/root.cuh>
#include <sharded/kernels/cuda/tree.cuh>
#endif

#include <array>
#include <cstddef>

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
struct subtrees_twin {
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
struct root_twin {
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
