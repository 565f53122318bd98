#pragma once

#include <sharded/kernels/cuda/tree.cuh>

#include <algorithm>
#include <cstddef>

// The last kernel of a reduction: one block joins the subtrees of all places.
namespace sharded::detail::device {

inline constexpr unsigned max_root_threads = 1024;

/// The heights at which some border of the table is closed, as bits. Notes that each node is a run
/// of its own.
template <class Value>
__device__ unsigned long long start_runs(subtree_value<Value>* nodes, unsigned count) {
  __shared__ unsigned halves[2];
  if (threadIdx.x < 2) {
    halves[threadIdx.x] = 0;
  }
  __syncthreads();
  unsigned long long mine = 0;
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
    nodes[i].other_end = i;
    mine |= nodes[i].begin & (0 - nodes[i].begin);
  }
  for (unsigned half = 0; half < 2; ++half) {
    if (const auto bits = static_cast<unsigned>(mine >> (32 * half)); bits != 0) {
      atomicOr(&halves[half], bits);
    }
  }
  __syncthreads();
  return (static_cast<unsigned long long>(halves[1]) << 32U) | halves[0];
}

/// `fold_subtrees`, with all the borders of one height closed at once. A run of joined nodes has
/// its value in its first node, and its first and last nodes name each other.
template <class Value, class Join>
__device__ void fold_table(subtree_value<Value>* nodes, unsigned count, leaf_range leaves,
                           const Join& join) {
  for (unsigned long long heights = start_runs(nodes, count); heights != 0;
       heights &= heights - 1) {
    const unsigned long long height = heights & (0 - heights);
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
      if ((nodes[i].begin & (0 - nodes[i].begin)) == height && leaves.joins_at(nodes[i].begin)) {
        const unsigned first = nodes[i - 1].other_end;
        const unsigned last = nodes[i].other_end;
        nodes[first].value = join(nodes[first].value, nodes[i].value);
        nodes[first].other_end = last;
        nodes[last].other_end = first;
      }
    }
    __syncthreads();
  }
}

enum class table_in : bool { global_memory, shared_memory };

template <class Value, class Op, class Store>
__global__ void __launch_bounds__(max_root_threads)
    root_kernel(const subtree_table<Value> table, table_in where, const Value init, const Op op,
                const Store store) {
  extern __shared__ __align__(256) std::byte staged_table[];
  subtree_value<Value>* nodes = table.nodes;
  const auto count = static_cast<unsigned>(table.count);
  if (where == table_in::shared_memory) {
    auto* const staged = reinterpret_cast<subtree_value<Value>*>(staged_table);
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
      // By member, because nothing wrote the padding and initcheck would report it.
      staged[i].value = nodes[i].value;
      staged[i].begin = nodes[i].begin;
    }
    nodes = staged;
  }
  const joiner<Value, Op> join{&op};
  fold_table(nodes, count, table.leaves, join);
  if (threadIdx.x == 0 && table.kept != nullptr) {
    for (unsigned i = 0, k = 0; i < count; i = nodes[i].other_end + 1) {
      table.kept[k++] = {nodes[i].value, nodes[i].begin};
    }
  } else if (threadIdx.x == 0) {
    // Not `?:`. For a large struct, nvcc 13.0 compiles that to a store of `init` in both cases.
    if (count == 0) {
      store(init);
    } else {
      store(join(init, nodes[0].value));
    }
  }
}

template <class Value, class Op, class Store>
void fold_root(const device_launch& launch, const subtree_table<Value>& table, const Value& init,
               const Op& op, const Store& store) {
  constexpr std::size_t room = 47 << 10;  // What a kernel has without asking, less its own.
  const std::size_t bytes = table.count * sizeof(subtree_value<Value>);
  const std::size_t threads =
      std::clamp<std::size_t>(round_up(table.count, warp::lanes), warp::lanes, max_root_threads);
  root_kernel<<<1, static_cast<unsigned>(threads), bytes <= room ? bytes : 0, launch.stream>>>(
      table, bytes <= room ? table_in::shared_memory : table_in::global_memory, init, op, store);
}

}  // namespace sharded::detail::device
