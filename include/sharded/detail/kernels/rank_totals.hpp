#pragma once

#include <sharded/detail/kernels/reduction.hpp>
#include <sharded/detail/kernels/scan_tree.hpp>
#include <sharded/detail/kernels/workspace.hpp>

#include <cstddef>

// The total of a rank's elements, and what is made of the totals of several ranks.
namespace sharded::detail {

/// A rank without elements has no total, so no operator needs an identity.
template <class T>
struct rank_total {
  uninitialized<T> value;
  bool present;

  SHARDED_FN void set(const T& total) {
    *value.data() = total;
    present = true;
  }
};

/// It would hide a host-only operator from nvcc, but `rank_total_kernel` has rejected that.
template <class T, class Op>
struct join_totals {
  Op op;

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

/// Stores `(init op (totals[0] op totals[1] op …)) op *next`, of which something is present.
struct prefix_request {
  const void* totals;
  std::size_t count;
  const void* next;  ///< An element, or null.
  void* out;
  void* copy;  ///< A second target, or null.
};

/// For one thread.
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

#if defined(__CUDACC__)
namespace device {

template <class T, class Op>
__global__ void __launch_bounds__(tree_threads)
    rank_total_kernel(subtree_value<T>* nodes, unsigned count, rank_total<T>* out, const Op op) {
  fold_table(nodes, count, leaf_range(), joiner<T, Op>{&op});
  if (threadIdx.x == 0) {
    *out = {};
    if (count != 0) {
      out->set(nodes[0].value);
    }
  }
}

}  // namespace device
#endif

inline namespace SHARDED_COMPILER_MODE {

/// Joins the subtrees of one rank, and overwrites them.
template <class T, class Op>
struct rank_total_kernel {
  subtree_value<T>* nodes;
  std::size_t count;
  rank_total<T>* out;
  Op op;

  void on_host(const host_launch& /*launch*/) const {
    *out = {};
    if (count != 0) {
      out->set(fold_subtrees(nodes, count, host::joiner<T, Op>{&op}));
    }
  }

#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    device::rank_total_kernel<<<1, tree_threads, 0, launch.stream>>>(
        nodes, static_cast<unsigned>(count), out, op);
  }
#endif
};

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
