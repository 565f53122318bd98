#pragma once

#include <sharded/detail/core/checks.hpp>

#include "sparse/native/cuda/product_kernels.cuh"
#include "sparse/native/schedule.hpp"

namespace sharded::detail::native {

/// The launches of one SpMV.
template <sparse_value T>
struct product_launch {
  tiled_product<T> product{};
  const long_row* long_rows = nullptr;
  unsigned long_row_count = 0;
  start when = start::in_turn;
  /// Of the resident kernel, or zero if the shard is streamed.
  unsigned tile_groups = 0;
  fetch unit = fetch::sectors;
  /// Without buckets if there is no table.
  hot_gather<T>::settings hot{};
  /// If there are several, each takes so many columns, and carries a sum for each row to the next.
  unsigned passes = 1;
  unsigned pass_columns = 0;
  T* carried = nullptr;

  /// Lets the resident kernels have their shared memory on the current device, and no more.
  static void allow_shared_memory(std::size_t most_bytes) {
    const auto allow = [most_bytes](auto kernel) {
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           static_cast<int>(most_bytes));
      cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                           cudaSharedmemCarveoutMaxL1);
    };
    allow(resident_product<T, direct_gather<T>, max_tile_groups>);
    allow(resident_product<T, direct_gather<T, fetch::lines>, max_tile_groups>);
    allow(resident_product<T, hot_gather<T>, wide_tile_groups>);
    allow(resident_product<T, ranged_gather<T>, max_tile_groups>);
  }

  void operator()(const device_launch& at) const {
    if (tile_groups == 0) {
      launch_kernel(streaming_product<T>, {product.tile_count, tile_threads}, at.stream, when,
                    product);
    } else if (hot.hash.buckets() != 0) {
      launch_resident<hot_gather<T>, wide_tile_groups>(
          at, hot, hot.hash.buckets() * hot_gather<T>::bucket_bytes);
    } else if (unit == fetch::lines) {
      launch_resident<direct_gather<T, fetch::lines>, max_tile_groups>(at, {});
    } else if (passes == 1) {
      launch_resident<direct_gather<T>, max_tile_groups>(at, {});
    } else {
      for (unsigned pass = 0; pass < passes; ++pass) {
        const carried_sums<T> sums{pass == 0 ? nullptr : carried,
                                   pass + 1 == passes ? nullptr : carried};
        launch_resident<ranged_gather<T>, max_tile_groups>(
            at, {pass * pass_columns, pass_columns, sums});
      }
    }
    if (long_row_count != 0) {
      const auto blocks =
          static_cast<unsigned>(ceil_div(long_row_count, tile_threads / warp_lanes));
      launch_kernel(fold_long_rows<T>, {blocks, tile_threads}, at.stream, when, long_rows,
                    long_row_count, product.partials, product.with);
    }
  }

 private:
  template <class Gather, unsigned MostCrews>
  void launch_resident(const device_launch& at, const Gather::settings& settings,
                       std::size_t gather_bytes = 0) const {
    // Each tile group takes eight tiles a round. Longer runs reuse more of x, and shorter ones even
    // the load.
    constexpr unsigned round_steps_log2 = 3;
    launch_kernel(resident_product<T, Gather, MostCrews>,
                  {static_cast<unsigned>(at.sm_count), dim3(tile_threads, tile_groups),
                   (tile_groups * sizeof(tile_stage<T>)) + gather_bytes},
                  at.stream, when, product,
                  tile_rounds(product.tile_count, at.sm_count * tile_groups, round_steps_log2),
                  settings);
  }
};

}  // namespace sharded::detail::native
