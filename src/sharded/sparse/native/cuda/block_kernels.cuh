#pragma once

#include <sharded/sparse/native/cuda/block_sums.cuh>
#include <sharded/sparse/native/row_lists.hpp>
#include <sharded/sparse/native/row_sum.hpp>
#include <sharded/sparse/native/strips.hpp>

// The kernels of an SpMM, one for each way of summing a row. `blockIdx.y` is a panel of columns.
namespace sharded::detail::native {

inline constexpr unsigned block_threads = 128;

/// How far ahead of itself a row prefetches the matrix, so that it waits for memory once, for B.
struct lookahead {
  std::size_t rows;
  std::size_t entries;
};

/// The rows that are summed in stored order. Blocks are short-lived, which keeps the part of B
/// that is in use at one time small enough for the cache.
template <sparse_value T, int Width, int Across, int Packs>
__global__ void __launch_bounds__(block_threads, Packs == 1 ? 10 : 7)
    sum_short_rows(const __grid_constant__ block_product<T> product, const block_order order,
                   const lookahead ahead) {
  const csr_view<T>& matrix = product.matrix;
  const std::size_t row =
      (std::size_t{order.block(blockIdx.x)} * (block_threads / Across)) + (threadIdx.x / Across);
  if (row >= matrix.rows) {
    return;
  }
  if (threadIdx.x % warp_lanes == 0 && row + ahead.rows < matrix.rows) {
    prefetch(matrix.offsets + row + ahead.rows);
  }
  const int first = __ldg(matrix.offsets + row);
  const int length = __ldg(matrix.offsets + row + 1) - first;
  if (length <= int{max_sequential_row}) {
    prefetch_entries<Across>(product, first + ahead.entries, length, threadIdx.x % Across);
    const column_share<T, Width, Across, Packs> share(product);
    share.finish(static_cast<std::int32_t>(row), share.template sum<1, 4>(first, length));
  }
}

/// The runs of up to 256 entries, whose eight lanes one thread holds in registers.
template <sparse_value T, int Width, int Across>
__global__ void __launch_bounds__(block_threads, 4)
    sum_team_runs(const __grid_constant__ block_product<T> product, const entry_run* runs,
                  const unsigned count) {
  const unsigned index = (blockIdx.x * (block_threads / Across)) + (threadIdx.x / Across);
  if (index >= count) {
    return;
  }
  const entry_run run = runs[index];
  prefetch_entries<Across>(product, run.first, run.length, threadIdx.x % Across);
  const column_share<T, Width, Across, 1> share(product);
  if (run.length <= int{max_sequential_row}) {
    share.finish(run.target, share.template sum<1, 4>(run.first, run.length));
  } else {
    share.finish(run.target, share.template sum<team_lanes, team_lanes>(run.first, run.length));
  }
}

/// A sum in 32 lanes is four in eight lanes, each over every fourth entry, folded pairwise.
inline constexpr int quarters = warp_lanes / team_lanes;

/// The longer runs. The threads of a run's four quarters are neighbours in a warp.
template <sparse_value T, int Width, int Across>
__global__ void __launch_bounds__(block_threads, 4)
    sum_warp_runs(const __grid_constant__ block_product<T> product, const entry_run* runs,
                  const unsigned count) {
  constexpr unsigned threads = quarters * Across;
  static_assert(threads <= warp_lanes);
  const unsigned index = (blockIdx.x * (block_threads / threads)) + (threadIdx.x / threads);
  // No thread leaves early, so that the whole warp takes part in the shuffles.
  entry_run run{};
  if (index < count) {
    run = runs[index];
  }
  prefetch_entries<threads>(product, run.first, run.length, threadIdx.x % threads);
  const auto quarter = static_cast<int>(threadIdx.x % threads / Across);
  const column_share<T, Width, Across, 1> share(product);
  auto sums = share.template sum<team_lanes, team_lanes, quarters>(
      static_cast<std::size_t>(run.first) + quarter, run.length - quarter);
#pragma unroll
  for (unsigned apart = threads / 2; apart >= Across; apart /= 2) {
    sums.update(sums, [apart](T own, T /*same*/) {
      return add_rounded(own, __shfl_down_sync(whole_warp, own, apart, threads));
    });
  }
  if (index < count && quarter == 0) {
    share.finish(run.target, sums);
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
