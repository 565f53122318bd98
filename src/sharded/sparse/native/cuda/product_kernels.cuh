#pragma once

#include <sharded/core/checked.hpp>
#include <sharded/sparse/native/cuda/row_sums.cuh>

#include <cuda_pipeline_primitives.h>

#include <cstddef>

// Two ways to run a shard's tiles. Each takes every form of tile, and both give the same bits.
namespace sharded::detail::native {

/// Blocks of the streaming kernel on one SM. This leaves each thread 40 registers.
inline constexpr unsigned streaming_blocks = 12;

/// A block for each tile. The hardware deals them out, which draws the most bandwidth when the
/// gathers are coalesced anyway.
template <sparse_value T>
__global__ void __launch_bounds__(tile_threads, streaming_blocks)
    streaming_product(const __grid_constant__ tiled_product<T> product) {
  constexpr unsigned tiles_ahead = 2048;
  __shared__ tile_stage<T> stage;
  const tile own = product.tiles[blockIdx.x];
  if (threadIdx.x == 0 && blockIdx.x + tiles_ahead < product.tile_count) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(product.tiles + blockIdx.x + tiles_ahead));
  }
  if (threadIdx.x < own.staged_units()) {
    __pipeline_memcpy_async(stage.payload + threadIdx.x,
                            product.payloads + own.payload + threadIdx.x, sizeof(payload_unit));
  }
  const auto await_stage = [] {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
  };
  if (own.form() == tile_form::patterned) {
    const T* const values = opaque(product.values + own.first_entry + threadIdx.x);
    const auto left = static_cast<int>(own.entries() - threadIdx.x);
#pragma unroll
    for (int k = 0; k < int{tile_entries}; k += tile_threads) {
      if (k < left) {
        __pipeline_memcpy_async(stage.terms + threadIdx.x + k, values + k, sizeof(T));
      }
    }
    await_stage();
    tile_sums<patterned_row<T>, 8, T>(product, stage, own).run();
  } else {
    tile_share<T> share;
    share.load(product, own);
    share.multiply(product, own);
    share.store(stage, own);
    await_stage();
    sum_products(product, stage, own);
  }
}

/// The most crews in a block of the resident kernel. A crew is the threads of one tile.
inline constexpr unsigned max_crews = 8;

/// Deals tiles to the resident kernel in rounds. In each, a block takes one run of consecutive
/// tiles, a few for each crew. The last round is shorter, so that every block still has a part.
struct tile_rounds {
  unsigned steps_log2;
  unsigned whole_rounds;
  unsigned last_steps;

  tile_rounds(std::size_t tiles, std::size_t all_crews, unsigned log2)
      : steps_log2(log2),
        whole_rounds(static_cast<unsigned>(tiles / (all_crews << log2))),
        last_steps(static_cast<unsigned>(ceil_div(tiles % (all_crews << log2), all_crews))) {}

  /// The index of the calling crew's nth tile. Past its last, it is beyond every tile.
  [[nodiscard]] __device__ unsigned index(unsigned nth) const {
    const unsigned round = ::min(nth >> steps_log2, whole_rounds);
    const unsigned step = nth - (round << steps_log2);
    const unsigned steps = round < whole_rounds ? 1U << steps_log2 : last_steps;
    const unsigned slot = (round * gridDim.x << steps_log2) + blockIdx.x * steps + step;
    return step < steps ? slot * blockDim.y + threadIdx.y : ~0U;
  }
};

template <sparse_value T>
[[nodiscard]] __device__ __forceinline__ tile_stage<T>& crew_stage() {
  extern __shared__ payload_unit stages[];  // NOLINT(*-avoid-non-const-global-variables)
  // Kept in a register, like an `opaque` address, instead of being derived again for each use.
  auto address = static_cast<unsigned>(
      __cvta_generic_to_shared(reinterpret_cast<tile_stage<T>*>(stages) + threadIdx.y));
  asm("" : "+r"(address));
  return *static_cast<tile_stage<T>*>(__cvta_shared_to_generic(address));
}

__device__ __forceinline__ void sync_crew() {
  asm volatile("bar.sync %0, %1;" : : "r"(threadIdx.y), "n"(tile_threads) : "memory");
}

/// A block for each SM. Its crews work on neighbouring tiles, so that scattered gathers find x in
/// that SM's cache, and each crew loads its next tile while it sums the present one.
template <sparse_value T>
__global__ void __launch_bounds__(tile_threads* max_crews, 1)
    resident_product(const __grid_constant__ tiled_product<T> product, const tile_rounds rounds) {
  tile_stage<T>& stage = crew_stage<T>();
  tile_share<T> share;
  payload_unit staged;
  const auto nth_tile = [&](unsigned nth) {
    const unsigned index = rounds.index(nth);
    return index < product.tile_count ? product.tiles[index] : tile{};
  };
  const auto load = [&](const tile& of) {
    staged = threadIdx.x < of.staged_units()
                 ? load_once(product.payloads + of.payload + threadIdx.x)
                 : payload_unit{};
    share.load(product, of);
  };
  tile own = nth_tile(0);
  tile next = nth_tile(1);
  load(own);
  for (unsigned nth = 2; own.exists(); ++nth) {
    const bool patterned = own.form() == tile_form::patterned;
    if (!patterned) {
      share.multiply(product, own);
    }
    sync_crew();
    share.store(stage, own);
    if (threadIdx.x < own.staged_units()) {
      stage.payload[threadIdx.x] = staged;
    }
    load(next);
    const tile after = nth_tile(nth);
    sync_crew();
    if (patterned) {
      tile_sums<patterned_row<T>, 4, T>(product, stage, own).run();
    } else {
      sum_products(product, stage, own);
    }
    own = next;
    next = after;
  }
}

/// A warp for each long row adds up its chunks' sums.
template <sparse_value T>
__global__ void __launch_bounds__(tile_threads)
    fold_long_rows(const long_row* rows, unsigned count, const T* partials,
                   const product_arguments<T> with) {
  const unsigned index = blockIdx.x * (tile_threads / warp_lanes) + threadIdx.x / warp_lanes;
  const unsigned lane = threadIdx.x % warp_lanes;
  if (index >= count) {
    return;
  }
  const long_row own = rows[index];
  T sum = 0;
  for (unsigned chunk = lane; chunk < own.chunks; chunk += warp_lanes) {
    sum = add_rounded(sum, partials[own.first_partial + chunk]);
  }
  sum = fold_lanes<warp_lanes>(sum);
  if (lane == 0) {
    with.y[own.row] = scaled(sum, with.y + own.row, with.alpha.get(), with.beta.get());
  }
}

}  // namespace sharded::detail::native
