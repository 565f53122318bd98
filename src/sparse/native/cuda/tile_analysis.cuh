#pragma once

#include "sparse/native/cuda/tiling.cuh"

#include <cub/block/block_scan.cuh>

#include <climits>
#include <cstdint>

// Measures what decides a tile's form: the range of its columns, the lengths of its rows, and which
// rows repeat another up to a shift.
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

struct shard_indices {
  const std::int32_t* offsets;
  const std::int32_t* colinds;
  unsigned cols;
};

/// The structure of one tile, measured by a block in its shared memory.
struct tile_analysis {
  static constexpr int no_window = -1;
  static constexpr int window_mask = (1 << narrow_columns::window_bits) - 1;

  struct counts {
    int lowest_column;
    int highest_column;
    unsigned outside_windows;  ///< Not zero if the windows ran out.
    unsigned subwarp_rows;
    unsigned warp_rows;
    /// Entries in sequential rows whose length is a multiple of 4, and of 8. The threads that walk
    /// such rows side by side meet in the same banks of shared memory.
    unsigned in_rows_of_4;
    unsigned in_rows_of_8;
    unsigned pattern_entries;
    unsigned unsorted_rows;  ///< Exact among the sequential ones.
    /// In the slices of x, counting none as holding more than twice its share.
    unsigned spread_entries;
  };

  counts found;
  int windows[warp_lanes];      ///< Their first columns, as a hash set.
  unsigned slices[warp_lanes];  ///< The entries in each equal part of x.
  int columns[tile_entries];
  std::uint16_t offsets[tile_rows + 1];
  diagonal_blocks blocks;
  std::uint32_t hashes[tile_rows];
  std::uint16_t leaders[tile_rows];   ///< The first row of its block with its pattern.
  std::uint16_t patterns[tile_rows];  ///< Of a leader: where its pattern is stored.

  /// Every thread of the block calls it, and may read the results when it returns.
  __device__ void analyze(const tile& of, const shard_indices& shard) {
    load(of, shard);
    __syncthreads();
    blocks.find(of, columns, offsets);
    analyze_columns(of.entries(), (shard.cols / warp_lanes) + 1);
    for (unsigned row = threadIdx.x; row < of.rows(); row += tile_threads) {
      analyze_row(row);
    }
    __syncthreads();
    for (unsigned row = threadIdx.x; row < of.rows(); row += tile_threads) {
      find_leader(row);
    }
    if (threadIdx.x < warp_lanes) {
      atomicAdd(&found.spread_entries, ::min(slices[threadIdx.x], 2 * of.entries() / warp_lanes));
    }
    __syncthreads();
  }

  [[nodiscard]] __device__ unsigned length(unsigned row) const {
    return offsets[row + 1] - offsets[row];
  }
  [[nodiscard]] __device__ int shift(unsigned row) const {
    return length(row) == 0 ? 0 : columns[offsets[row]] % pattern_row::shifts;
  }
  /// Entry k of the row's pattern.
  [[nodiscard]] __device__ int unshifted(unsigned row, unsigned k) const {
    return columns[offsets[row] + k] - shift(row);
  }

  /// The index of the column's window, which is added if it is new. `no_window` if the set is
  /// full.
  __device__ int window_of(int column) {
    const int wanted = column & ~window_mask;
    for (unsigned probe = 0; probe < warp_lanes; ++probe) {
      const unsigned slot = ((column >> narrow_columns::window_bits) + probe) % warp_lanes;
      int held = *static_cast<volatile int*>(&windows[slot]);
      if (held == no_window) {
        held = atomicCAS(&windows[slot], no_window, wanted);
      }
      if (held == no_window || held == wanted) {
        return static_cast<int>(slot);
      }
    }
    return no_window;
  }

 private:
  __device__ void load(const tile& of, const shard_indices& shard) {
    if (threadIdx.x == 0) {
      found = {INT_MAX, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    }
    if (threadIdx.x < warp_lanes) {
      windows[threadIdx.x] = no_window;
      slices[threadIdx.x] = 0;
    }
    for (unsigned k = threadIdx.x; k < of.entries(); k += tile_threads) {
      columns[k] = shard.colinds[of.first_entry + k];
    }
    for (unsigned row = threadIdx.x; row <= of.rows(); row += tile_threads) {
      offsets[row] = static_cast<std::uint16_t>(
          of.is_chunk() ? row * of.entries() : shard.offsets[of.first_row + row] - of.first_entry);
    }
  }

  __device__ void analyze_columns(unsigned entries, unsigned slice_columns) {
    int lowest = INT_MAX;
    int highest = 0;
    bool fits = true;
    for (unsigned k = threadIdx.x; k < entries; k += tile_threads) {
      lowest = ::min(lowest, columns[k]);
      highest = ::max(highest, columns[k]);
      fits = fits && window_of(columns[k]) != no_window;
      atomicAdd(&slices[static_cast<unsigned>(columns[k]) / slice_columns], 1U);
    }
    atomicMin(&found.lowest_column, lowest);
    atomicMax(&found.highest_column, highest);
    atomicOr(&found.outside_windows, fits ? 0U : 1U);
  }

  __device__ void analyze_row(unsigned row) {
    const unsigned entries = length(row);
    std::uint32_t hash = entries;
    bool sorted = true;
    // One thread would take long over a long row, so that is only sampled.
    const unsigned step = (entries / (max_sequential_row + 1)) + 1;
    for (unsigned k = 0; k < entries; k += step) {
      hash = hash * 0x9E3779B1U + static_cast<std::uint32_t>(unshifted(row, k));
      sorted = sorted && (k == 0 || unshifted(row, k - 1) <= unshifted(row, k));
    }
    if (!sorted) {
      atomicAdd(&found.unsorted_rows, 1U);
    }
    hashes[row] = hash;
    if (entries > max_sequential_row) {
      atomicAdd(entries > max_subwarp_row ? &found.warp_rows : &found.subwarp_rows, 1U);
    } else if (entries % 4 == 0) {
      atomicAdd(&found.in_rows_of_4, entries);
      atomicAdd(&found.in_rows_of_8, entries % 8 == 0 ? entries : 0);
    }
  }

  /// A block's first row with a hash leads itself. A row that only collides with it does so too.
  /// Blocks share nothing, so copies of a matrix down the diagonal gain nothing from being alike.
  __device__ void find_leader(unsigned row) {
    unsigned first = blocks.first_row(row);
    while (hashes[first] != hashes[row]) {
      ++first;
    }
    bool follows = first != row && length(first) == length(row);
    for (unsigned k = 0; follows && k < length(row); ++k) {
      follows = unshifted(row, k) == unshifted(first, k);
    }
    leaders[row] = static_cast<std::uint16_t>(follows ? first : row);
    if (!follows) {
      patterns[row] = static_cast<std::uint16_t>(atomicAdd(&found.pattern_entries, length(row)));
    }
  }
};

}  // namespace sharded::detail::native
