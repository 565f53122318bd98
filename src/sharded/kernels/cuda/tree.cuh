#pragma once

#include <sharded/kernels/cuda/streaming.cuh>
#include <sharded/kernels/cuda/warp_tree.cuh>
#include <sharded/kernels/cursors.hpp>
#include <sharded/kernels/tree_passes.hpp>
#include <sharded/seam/task.hpp>

#include <cstddef>
#include <functional>

namespace sharded::detail::device {

template <class Value, class Op>
struct joiner {
  const Op* op;
  __device__ Value operator()(const Value& left, const Value& right) const {
    return static_cast<Value>(call_in_kernel(*op, left, right));
  }
};

/// One kernel's subtrees, a block each, and where their values go.
template <class Value>
struct tree_pass {
  subtree_cover cover;
  unsigned leaf_level;  ///< In the whole tree.
  /// The results not yet written. The rising run goes first and the falling run last.
  subtree_value<Value>* nodes;
  std::size_t node_count;
  Value* partials;  ///< Takes the tiles, unless this is the last pass.
  load_policy loads = load_policy::cached;

  __device__ void store(std::size_t index, const subtree& part, const Value& value) const {
    if (partials != nullptr && part.level == cover.top()) {
      partials[index - cover.rising()] = value;
    } else {
      const std::size_t at = index < cover.rising() ? index : node_count - (cover.size() - index);
      nodes[at] = {value, part.begin << leaf_level};
    }
  }
};

/// Loads every 32nd leaf from `first`.
template <class Term, load_policy Loads = load_policy::cached, class Value, unsigned Rows,
          class Cursors, class Function>
__device__ __forceinline__ void load_leaves(slot<Value> (&rows)[Rows], std::size_t first,
                                            const Cursors& cursors, const Function& function) {
  typename Cursors::frame values[Rows];
#pragma unroll
  for (std::size_t row = 0; row < Rows; ++row) {
    if constexpr (Loads == load_policy::streaming && can_stream<Cursors>) {
      load_streaming(cursors, first + (row * warp::lanes), values[row]);
    } else {
      cursors.load(first + (row * warp::lanes), values[row]);
    }
  }
#pragma unroll
  for (std::size_t row = 0; row < Rows; ++row) {
    rows[row].value =
        static_cast<Value>(static_cast<Term>(cursors.call_on_device(function, values[row])));
    cursors.store(first + (row * warp::lanes), values[row]);
  }
}

/// Loads a warp's leaves from `first`.
template <class Term, class Value, unsigned Rows, class Cursors, class Function>
__device__ __forceinline__ void load_rows(slot<Value> (&rows)[Rows], std::size_t first,
                                          load_policy loads, const Cursors& cursors,
                                          const Function& function) {
  if (can_stream<Cursors> && loads == load_policy::streaming) {
    load_leaves<Term, load_policy::streaming>(rows, first + warp::lane(), cursors, function);
  } else {
    load_leaves<Term>(rows, first + warp::lane(), cursors, function);
  }
}

template <class Value, unsigned Rows, class Op>
__device__ __forceinline__ void fold_warp(slot<Value> (&rows)[Rows],
                                          const joiner<Value, Op>& join) {
  if constexpr (order_free<Op, Value> && Rows > 1) {
#pragma unroll
    for (unsigned row = 1; row < Rows; ++row) {
      rows[0].value = join(rows[0].value, rows[row].value);
    }
    warp::fold_lanes(rows[0].value, 1, warp::lanes, warp::lanes, join);
  } else {
    warp::fold_rows(rows, join);
  }
}

/// Gives lane 0 the value of the `32 * Rows` leaves from `first`.
template <unsigned Rows, class Term, class Value, class Function>
struct warp_subtree {
  template <class Cursors, class Op>
  __device__ __forceinline__ static Value fold(std::size_t first, load_policy loads,
                                               const Cursors& cursors, const Function& function,
                                               const joiner<Value, Op>& join) {
    slot<Value> rows[Rows];
    load_rows<Term>(rows, first, loads, cursors, function);
    fold_warp(rows, join);
    return rows[0].value;
  }
};

template <unsigned Rows, class Term, class Value, class Cursors, class Function, class Op>
__global__ void __launch_bounds__(tree_threads)
    tree_kernel(const tree_pass<Value> pass, const Cursors cursors, const Function function,
                const Op op) {
  constexpr unsigned warp_leaves = Rows * warp::lanes;
  static_assert(warp_leaves / 2 <= tree_threads, "a smaller subtree needs a thread for each leaf");
  static_assert(sizeof(Value) <= 4096, "a GPU reduces values of up to 4096 bytes");
  alignas(Value) __shared__ std::byte shared[tree_threads / warp::lanes * sizeof(Value)];
  auto* const of_warp = reinterpret_cast<Value*>(shared);

  const joiner<Value, Op> join{&op};
  const subtree mine = pass.cover[blockIdx.x];
  const std::size_t first = mine.begin - pass.cover.begin();
  const unsigned leaves = 1U << mine.level;
  const unsigned my_warp = threadIdx.x / warp::lanes;
  const unsigned warps = (leaves >= warp_leaves ? leaves / Rows : leaves + 31) / warp::lanes;

  slot<Value> result[1];
  if (my_warp < warps) {
    if (leaves >= warp_leaves) {
      result[0].value = warp_subtree<Rows, Term, Value, Function>::fold(
          first + (std::size_t{my_warp} * warp_leaves), pass.loads, cursors, function, join);
    } else {
      if (threadIdx.x < leaves) {
        load_leaves<Term>(result, first + threadIdx.x, cursors, function);
      }
      warp::fold_lanes(result[0].value, 1, leaves < warp::lanes ? leaves : warp::lanes, leaves,
                       join);
    }
    if (warp::lane() == 0) {
      of_warp[my_warp] = result[0].value;
    }
  }
  __syncthreads();
  if (my_warp == 0) {
    result[0].value = of_warp[warp::lane() < warps ? warp::lane() : 0];
    warp::fold_lanes(result[0].value, 1, warps, warps, join);
    if (warp::lane() == 0) {
      pass.store(blockIdx.x, mine, result[0].value);
    }
  }
}

/// The grid's limit of 2^31 blocks is at least 2^39 elements, more than any GPU holds.
template <class Term, class Value, class Cursors, class Function, class Op>
void run_pass(const device_launch& launch, tree_pass<Value> pass, unsigned top,
              const Cursors& cursors, const Function& function, const Op& op) {
  if (pass.leaf_level + pass.cover.top() == top) {
    pass.partials = nullptr;
  }
  if ((pass.cover.tiles() << pass.cover.top()) * Cursors::frame_bytes >= streaming_bytes) {
    pass.loads = load_policy::streaming;
  }
  tree_kernel<tree_rows<Cursors, Value>, Term>
      <<<static_cast<unsigned>(pass.cover.size()), tree_threads, 0, launch.stream>>>(pass, cursors,
                                                                                     function, op);
}

/// Runs `pass` over the cursors, and then further passes until the tiles have level `top`.
template <class Term, class Value, class Cursors, class Function, class Op>
void climb_tree(const device_launch& launch, tree_pass<Value> pass, unsigned top,
                const Cursors& leaves, const Function& function, const Op& op) {
  using tile_cursors = cursors<element_cursor<access_mode::read, Value>>;
  run_pass<Term>(launch, pass, top, leaves, function, op);
  while (pass.leaf_level + pass.cover.top() < top) {
    const tile_cursors tiles{{{pass.partials}}};
    pass = {.cover = pass.cover.above(pass_levels<tile_cursors, Value>),
            .leaf_level = pass.leaf_level + pass.cover.top(),
            .nodes = pass.nodes + pass.cover.rising(),
            .node_count = pass.node_count - (pass.cover.size() - pass.cover.tiles()),
            .partials = pass.partials + pass.cover.tiles()};
    run_pass<Value>(launch, pass, top, tiles, pass_through{}, op);
  }
}

}  // namespace sharded::detail::device
