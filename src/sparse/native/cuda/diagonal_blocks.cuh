#pragma once

#include "sparse/native/cuda/layout.cuh"

#include <cub/block/block_scan.cuh>

#include <climits>
#include <cstdint>

namespace sharded::detail::native {

/// The blocks down the diagonal that a tile falls into, found by its threads in shared memory. A
/// row starts one if every column from there on is beyond every column before it.
class diagonal_blocks {
 public:
  /// Every thread calls it, and may call `first_row` after the next barrier.
  __device__ void find(const tile& of, const int* columns, const std::uint16_t* offsets) {
    find_lowest(of.entries(), columns);
    __syncthreads();
    subtract_highest(of.entries(), columns);
    __syncthreads();
    int starts[thread_rows];
    for (unsigned i = 0; i < thread_rows; ++i) {
      const unsigned row = (threadIdx.x * thread_rows) + i;
      const bool parts = row < of.rows() && offsets[row] < of.entries() && gaps_[offsets[row]] > 0;
      starts[i] = parts ? static_cast<int>(row) : 0;
    }
    scan(scratch_).InclusiveScan(starts, starts, higher{});
    for (unsigned i = 0; i < thread_rows; ++i) {
      first_rows_[(threadIdx.x * thread_rows) + i] = static_cast<std::uint16_t>(starts[i]);
    }
  }

  /// Of the block that holds the row.
  [[nodiscard]] __device__ unsigned first_row(unsigned row) const { return first_rows_[row]; }

 private:
  using scan = cub::BlockScan<int, tile_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  static constexpr unsigned thread_rows = tile_rows / tile_threads;

  struct lower {
    __device__ int operator()(int a, int b) const { return ::min(a, b); }
  };
  struct higher {
    __device__ int operator()(int a, int b) const { return ::max(a, b); }
  };

  __device__ void find_lowest(unsigned entries, const int* columns) {
    const unsigned last = tile_entries - 1 - (threadIdx.x * thread_entries);
    int lowest[thread_entries];
    for (unsigned i = 0; i < thread_entries; ++i) {
      lowest[i] = last - i < entries ? columns[last - i] : INT_MAX;
    }
    scan(scratch_).InclusiveScan(lowest, lowest, lower{});
    for (unsigned i = 0; i < thread_entries; ++i) {
      gaps_[last - i] = lowest[i];
    }
  }

  __device__ void subtract_highest(unsigned entries, const int* columns) {
    const unsigned first = threadIdx.x * thread_entries;
    int highest[thread_entries];
    for (unsigned i = 0; i < thread_entries; ++i) {
      highest[i] = first + i < entries ? columns[first + i] : 0;
    }
    scan(scratch_).ExclusiveScan(highest, highest, 0, higher{});
    for (unsigned i = 0; i < thread_entries; ++i) {
      gaps_[first + i] -= highest[i];
    }
  }

  scan::TempStorage scratch_;
  /// The lowest column from each entry on, less the highest before it.
  int gaps_[tile_entries];
  std::uint16_t first_rows_[tile_rows];
};

}  // namespace sharded::detail::native
