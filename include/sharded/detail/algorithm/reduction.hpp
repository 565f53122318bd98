#pragma once

#include <sharded/algorithm/zip.hpp>
#include <sharded/detail/algorithm/results.hpp>
#include <sharded/detail/kernels/reduction.hpp>

#include <cstddef>
#include <functional>
#include <span>

// The one launcher behind every reduction. Each piece writes the values of its subtrees to a table
// in the first place, and one task there joins them. Across processes that task joins them into the
// fewest subtrees of the process's range, whose number every rank knows, and another joins those.
namespace sharded::detail {

/// A reduction without its types.
struct reduction_stages {
  unsigned first_levels;  ///< For `plan_passes`.
  unsigned later_levels;
  std::size_t value_bytes;
  std::size_t node_bytes;
  std::function<task_entries(const piece&, const subtree_cover&, const region& nodes,
                             const region& partials)>
      subtrees;
  /// Into `kept`, or into the result if that is empty.
  std::function<task_entries(const region& nodes, leaf_range leaves, const region& kept)> fold;
};

void enqueue_reduction(const result_call& call, std::span<const raw_operand> operands,
                       const reduction_stages& stages);

inline namespace SHARDED_COMPILER_MODE {

/// Only enqueues. `store` writes the call's results. The kernels say what the rest mean.
template <class Term, class Value, class... Uses, class Function, class Op, class Store>
void run_reduction(const result_call& call, const zipped<Uses...>& operands,
                   const Function& function, const Value& init, const Op& op, const Store& store) {
  static_assert(alignof(Value) <= 256, "a reduced type is aligned to at most 256 bytes");
  using leaves = typename zipped<Uses...>::cursors_type;
  using node = subtree_value<Value>;
  const auto subtrees = [&](const piece& range, const subtree_cover& cover, const region& nodes,
                            const region& partials) {
    return make_entries(subtrees_kernel<Term, Value, leaves, Function, Op>{
        cover.begin(), cover.begin() + range.size, cover, nodes.as<node>(), partials.as<Value>(),
        zipped<Uses...>::cursors_at(range), function, op});
  };
  const auto fold = [&](const region& nodes, leaf_range range, const region& kept) {
    return make_entries(root_kernel<Value, Op, Store>{
        {nodes.as<node>(), nodes.bytes / sizeof(node), range, kept.as<node>()}, init, op, store});
  };
  enqueue_reduction(
      call, operands.operands(),
      {.first_levels = pass_levels<leaves, Value>,
       .later_levels = pass_levels<cursors<element_cursor<access_mode::read, Value>>, Value>,
       .value_bytes = sizeof(Value),
       .node_bytes = sizeof(node),
       .subtrees = std::cref(subtrees),
       .fold = std::cref(fold)});
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
