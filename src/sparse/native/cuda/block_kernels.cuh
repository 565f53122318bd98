#pragma once

#include "sparse/native/arithmetic.hpp"
#include "sparse/native/bricks.hpp"
#include "sparse/native/cuda/row_walks.cuh"
#include "sparse/native/row_lists.hpp"

#include <cuda_pipeline_primitives.h>

// The kernels of an SpMM, one for each way of summing a row. `blockIdx.y` is a panel of columns.
namespace sharded::detail::native {

inline constexpr unsigned block_threads = row_order::block_warps * warp_lanes;

/// The entries that a warp can hold in shared memory.
inline constexpr int staged_entries = 256;

/// Storage for a warp's values, or for its columns.
template <class Item>
struct alignas(copy_unit_bytes) staged_items {
  Item items[staged_entries + (copy_unit_bytes / sizeof(Item))];

  /// The whole warp starts the copy, from the start of the first item's unit. Returns where that
  /// item will be.
  __device__ __forceinline__ const Item* copy(const Item* first, int count) {
    const auto lead =
        static_cast<int>(reinterpret_cast<std::uintptr_t>(first) % copy_unit_bytes / sizeof(Item));
    copy_units<warp_lanes, sizeof(items)>(items, first - lead, lead + count,
                                          threadIdx.x % warp_lanes);
    return items + lead;
  }
};

/// The rows that are summed in stored order. A warp's rows are few, which keeps the part of B that
/// is in use at one time small enough for the cache.
template <class Panel, class T = Panel::value>
__global__ void __launch_bounds__(block_threads, Panel::packs == 1 ? 10 : 8)
    sum_short_rows(const __grid_constant__ block_product<T> product,
                   const __grid_constant__ row_order order) {
  __shared__ staged_items<T> staged_values[row_order::block_warps];
  __shared__ staged_items<std::int32_t> staged_colinds[row_order::block_warps];
  const csr_view<T>& matrix = product.matrix;
  const unsigned warp = threadIdx.x / warp_lanes;
  const row_span own = order.span(blockIdx.x, warp);
  if (own.count <= 0) {
    return;
  }
  const std::int32_t* const offsets = opaque(matrix.offsets + own.first);
  const int begin = __ldg(offsets);
  const int entries = __ldg(offsets + own.count) - begin;
  const column_share<Panel> share(product);
  const auto sum_rows = [&](const auto& sum_of) {
#pragma unroll 1
    for (auto row = static_cast<int>(threadIdx.x % warp_lanes / Panel::across); row < own.count;
         row += warp_lanes / Panel::across) {
      const int first = __ldg(offsets + row);
      const int length = __ldg(offsets + row + 1) - first;
      if (length <= int{max_sequential_row}) {
        share.finish_row(own.first + row, sum_of(first, length));
      }
    }
  };
  if (entries > staged_entries || begin < copy_overhang ||
      begin + entries > product.entries - copy_overhang) {
    sum_rows([&](int first, int length) {
      return row_walk<Panel, 1, 1, 4>(share, matrix, first, length).fold();
    });
    return;
  }
  const T* const values = staged_values[warp].copy(matrix.values + begin, entries);
  const std::int32_t* const colinds = staged_colinds[warp].copy(matrix.colinds + begin, entries);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncwarp();
  sum_rows([&](int first, int length) {
    return sum_staged(share, colinds + (first - begin), values + (first - begin), length);
  });
}

/// The threads of one run. A run's lanes are dealt out to `Walk::step` parts of them.
template <class Walk>
inline constexpr unsigned run_threads = Walk::step * Walk::panel::across;

/// The runs of one list.
template <class Walk, int Blocks, class T = Walk::panel::value>
__global__ void __launch_bounds__(block_threads, Blocks)
    sum_runs(const __grid_constant__ block_product<T> product, const entry_run* runs,
             const unsigned count) {
  using panel = Walk::panel;
  constexpr unsigned threads = run_threads<Walk>;
  static_assert(threads <= warp_lanes);
  const unsigned index = (blockIdx.x * (block_threads / threads)) + (threadIdx.x / threads);
  // No thread leaves early, so that the whole warp takes part in the shuffles.
  entry_run run{};
  if (index < count) {
    run = runs[index];
  }
  const auto part = static_cast<int>(threadIdx.x % threads / panel::across);
  const column_share<panel> share(product);
  column_values<panel> sums[Walk::rows];
  constexpr bool takes_short_chunks = Walk::lanes * Walk::step == subwarp_lanes && Walk::rows == 1;
  if (takes_short_chunks && run.length <= int{max_sequential_row}) {
    sums[0] = row_walk<panel, 1, 1, 1>(share, product.matrix, run.first, part == 0 ? run.length : 0)
                  .fold();
  } else {
    Walk walk(share, product.matrix, static_cast<std::size_t>(run.first) + part, run.length - part,
              run.rows, run.length);
#pragma unroll
    for (int r = 0; r < Walk::rows; ++r) {
      sums[r] = walk.fold(r);
    }
  }
#pragma unroll
  for (int r = 0; r < Walk::rows; ++r) {
#pragma unroll
    for (unsigned apart = threads / 2; apart >= panel::across; apart /= 2) {
      sums[r].update(sums[r], [apart](T own, T /*same*/) {
        return add_rounded(own, __shfl_down_sync(whole_warp, own, apart, threads));
      });
    }
    if (r >= run.rows || part != 0) {
      continue;
    }
    if (Walk::rows == 1 && run.target < 0) {
      share.finish_chunk(~run.target, sums[r]);
    } else {
      share.finish_row(run.target + r, sums[r]);
    }
  }
}

/// Adds up the chunks of one column of one long row.
template <sparse_value T>
struct fold_chunks {
  block_product<T> product;
  const long_row* rows;

  __device__ void operator()(std::size_t i) const {
    const std::size_t width = product.shape.width;
    const long_row own = rows[i / width];
    const T* const first = product.partials + (own.first_partial * width) + (i % width);
    const T sum = sum_in_lanes<warp_lanes>(
        own.chunks, [first, width](std::size_t chunk) { return first[chunk * width]; });
    T* const y = product.with.y + (own.row * product.shape.y_stride) + (i % width);
    *y = scaled(sum, y, product.with.alpha.get(), product.with.beta.get());
  }
};

}  // namespace sharded::detail::native
