#pragma once

#include <sharded/engine/team.hpp>
#include <sharded/kernels/rank_totals.hpp>
#include <sharded/kernels/reduction.hpp>

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

// The first stage of the engine tier's reduce and scans: each rank totals its own elements.
namespace sharded::detail {

/// The tasks of one call, with its operator and initial value.
struct total_kernels {
  std::size_t input_bytes;
  element_type value;
  element_type node;
  element_type total;
  unsigned first_levels;  ///< For `plan_passes`.
  unsigned later_levels;
  std::function<task_entries(const region& in, const subtree_cover&, const region& nodes,
                             const region& partials)>
      subtrees;
  std::function<task_entries(const region& nodes, const region& out)> root;
  std::function<task_entries(const prefix_request&)> prefix;
};

/// For each member, a table of `rank_total`s in which its own row has been enqueued.
[[nodiscard]] std::vector<lease> enqueue_totals(const team& ranks, std::span<const region> inputs,
                                                const total_kernels& kernels);

/// The operator that kernels are given. Sums of numbers wrap, and are never fused.
template <class T, class Op>
[[nodiscard]] const auto& kernel_operator(const Op& op) noexcept {
  if constexpr (number<T> && standard_operator<Op, std::plus, T>) {
    static constexpr add_numbers add{};
    return add;
  } else {
    return op;
  }
}

inline namespace SHARDED_COMPILER_MODE {

/// The result borrows `op`, and `init`, which may be null.
template <class In, class T, class Op>
[[nodiscard]] total_kernels make_total_kernels(const Op& op, const T* init) {
  using leaves = cursors<element_cursor<access_mode::read, In>>;
  using node = subtree_value<T>;
  const auto subtrees = [&op](const region& in, const subtree_cover& cover, const region& nodes,
                              const region& partials) {
    return make_entries(subtrees_twin<T, T, leaves, pass_through, Op>{
        0, in.bytes / sizeof(In), cover, nodes.as<node>(), partials.as<T>(),
        leaves{{{in.as<In>()}}}, pass_through{}, op});
  };
  const auto root = [&op](const region& nodes, const region& out) {
    return make_entries(rank_total_twin<T, Op>{nodes.as<node>(), nodes.bytes / sizeof(node),
                                               out.as<rank_total<T>>(), op});
  };
  const auto prefix = [&op, init](const prefix_request& request) {
    rank_total<T> first{};
    if (init != nullptr) {
      first.set(*init);
    }
    return make_index_entries(1, rank_prefix_body<T, Op>{request, first, {op}});
  };
  return {.input_bytes = sizeof(In),
          .value = element_type::of<T>(),
          .node = element_type::of<node>(),
          .total = element_type::of<rank_total<T>>(),
          .first_levels = pass_levels<leaves, T>,
          .later_levels = pass_levels<cursors<element_cursor<access_mode::read, T>>, T>,
          .subtrees = subtrees,
          .root = root,
          .prefix = prefix};
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
