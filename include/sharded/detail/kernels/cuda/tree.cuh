#pragma once

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/cuda/streaming.cuh>
#include <sharded/detail/kernels/cursors.hpp>
#include <sharded/detail/kernels/tree.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <functional>

// The pairwise tree inside a warp, for any trivially copyable type. All 32 lanes make each call.
namespace sharded::detail::device::warp {

inline constexpr unsigned lanes = 32;

[[nodiscard]] __device__ inline unsigned lane() {
  return threadIdx.x % lanes;
}

/// A value as registers. Choosing between two structs would put both in local memory.
template <class T>
struct words {
  static constexpr std::size_t count = ceil_div(sizeof(T), sizeof(unsigned));
  unsigned word[count];

  [[nodiscard]] __device__ static words of(const T& value) {
    words result{};
    memcpy(result.word, &value, sizeof(T));
    return result;
  }
  [[nodiscard]] __device__ T value() const {
    slot<T> result;
    memcpy(static_cast<void*>(&result.value), word, sizeof(T));
    return result.value;
  }
  [[nodiscard]] __device__ words unless(bool replace, words other) const {
    for (std::size_t i = 0; i < count; ++i) {
      other.word[i] = replace ? other.word[i] : word[i];
    }
    return other;
  }
  /// What the lane whose number differs in this bit holds.
  [[nodiscard]] __device__ words exchanged(unsigned bit) const {
    words result;
    for (std::size_t i = 0; i < count; ++i) {
      result.word[i] = __shfl_xor_sync(~0U, word[i], static_cast<int>(bit));
    }
    return result;
  }
};

/// Joins lanes `first_bit` apart, then twice that, while the distance is below `end_bit`. Results
/// gather in the lower lanes. Only lanes below `holders` have a value, and only they call `join`.
template <class T, class Join>
__device__ void fold_lanes(T& value, unsigned first_bit, unsigned end_bit, unsigned holders,
                           const Join& join) {
  bool active = lane() < holders;
  for (unsigned bit = first_bit; bit < end_bit; bit *= 2) {
    const words<T> right = words<T>::of(value).exchanged(bit);
    active = active && (lane() & bit) == 0;
    if (active) {
      value = join(value, right.value());
    }
  }
}

/// Each step halves the rows that a lane holds: of two lanes, the lower takes the pair in the even
/// row and the upper that in the odd row. So a leaf costs one shuffle, where a row alone costs
/// five.
template <unsigned Bit, class T, unsigned Rows, class Join>
__device__ __forceinline__ void transpose_rows(slot<T> (&rows)[Rows], const Join& join) {
  if constexpr (Bit < Rows) {
    const bool upper = (lane() & Bit) != 0;
#pragma unroll
    for (unsigned row = 0; row < Rows; row += 2 * Bit) {
      const auto even = words<T>::of(rows[row].value);
      const auto odd = words<T>::of(rows[row + Bit].value);
      const auto other = odd.unless(upper, even).exchanged(Bit);
      rows[row].value = join(even.unless(upper, other).value(), other.unless(upper, odd).value());
    }
    transpose_rows<2 * Bit>(rows, join);
  }
}

/// Leaf `32 * row + lane` is in `rows[row]`, as coalesced loads leave it. Lane 0 ends with the
/// root in `rows[0]`.
template <class T, unsigned Rows, class Join>
__device__ __forceinline__ void fold_rows(slot<T> (&rows)[Rows], const Join& join) {
  transpose_rows<1>(rows, join);
  // A lane now has `Rows` consecutive leaves of row `lane % Rows`.
  fold_lanes(rows[0].value, Rows, lanes, lanes, join);
  fold_lanes(rows[0].value, 1, Rows, Rows, join);
}

}  // namespace sharded::detail::device::warp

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

// The last kernel of a reduction: one block joins the subtrees of all places.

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
  constexpr std::size_t shared_limit = 47 << 10;  // What a kernel has without asking, less its own.
  const std::size_t bytes = table.count * sizeof(subtree_value<Value>);
  const std::size_t threads =
      std::clamp<std::size_t>(round_up(table.count, warp::lanes), warp::lanes, max_root_threads);
  root_kernel<<<1, static_cast<unsigned>(threads), bytes <= shared_limit ? bytes : 0,
                launch.stream>>>(
      table, bytes <= shared_limit ? table_in::shared_memory : table_in::global_memory, init, op,
      store);
}

}  // namespace sharded::detail::device
