#pragma once

#include <sharded/kernels/room.hpp>
#include <sharded/kernels/scan_tree.hpp>
#include <sharded/kernels/subtrees.hpp>

#include <cstddef>

// The total of a rank's elements, and what is made of the totals of several ranks. Each body runs
// on one thread. The tree kernel that goes with them rejects a host-only operator.
namespace sharded::detail {

/// A rank without elements has no total, so no operator needs an identity.
template <class T>
struct rank_total {
  room<T> value;
  bool present;

  SHARDED_FN void set(const T& total) {
    *value.data() = total;
    present = true;
  }
};

template <class T, class Op>
struct join_totals {
  Op op;

  SHARDED_FN T operator()(const T& left, const T& right) const { return combine(op, left, right); }

  SHARDED_FN rank_total<T> operator()(const rank_total<T>& left, const rank_total<T>& right) const {
    rank_total<T> both = left;
    if (right.present) {
      append(both, *right.value.data());
    }
    return both;
  }

  SHARDED_FN void append(rank_total<T>& total, const T& next) const {
    if (total.present) {
      total.set(combine(op, *total.value.data(), next));
    } else {
      total.set(next);
    }
  }
};

/// Joins the subtrees of one rank, and overwrites them.
template <class T, class Op>
struct rank_total_body {
  subtree_value<T>* nodes;
  std::size_t count;
  rank_total<T>* out;
  join_totals<T, Op> join;

  SHARDED_FN void operator()(std::size_t /*thread*/) const {
    rank_total<T> total{};
    if (count != 0) {
      total.set(fold_subtrees(nodes, count, join));
    }
    *out = total;
  }
};

/// Stores `(init op (totals[0] op totals[1] op …)) op *next`, of which something is present.
struct prefix_request {
  const void* totals;
  std::size_t count;
  const void* next;  ///< An element, or null.
  void* out;
  void* copy;  ///< A second target, or null.
};

template <class T, class Op>
struct rank_prefix_body {
  prefix_request request;
  rank_total<T> init;
  join_totals<T, Op> join;

  SHARDED_FN void operator()(std::size_t /*thread*/) const {
    rank_total<T> prefix{};
    for (std::size_t i = 0; i < request.count; ++i) {
      prefix = join(prefix, static_cast<const rank_total<T>*>(request.totals)[i]);
    }
    prefix = join(init, prefix);
    if (request.next != nullptr) {
      join.append(prefix, *static_cast<const T*>(request.next));
    }
    *static_cast<T*>(request.out) = *prefix.value.data();
    if (request.copy != nullptr) {
      *static_cast<T*>(request.copy) = *prefix.value.data();
    }
  }
};

}  // namespace sharded::detail
