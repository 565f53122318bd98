#pragma once

#include "sparse/native/cuda/layout.cuh"

#include <cstddef>
#include <cstdint>

// Cuts a shard into tiles. Packing rows greedily is sequential, so the shard is first divided into
// sections that one thread each packs alone.
namespace sharded::detail::native {

/// Rows plus entries. Only a section's last tile is left underfull: about one in 64.
inline constexpr std::size_t section_items = std::size_t{1} << 16U;
inline constexpr unsigned cut_threads = 32;

/// What a section yields, or where in the plan's arrays that begins.
struct cut_counts {
  std::uint32_t tiles = 0;
  std::uint32_t partials = 0;
  std::uint32_t long_rows = 0;

  friend cut_counts operator+(const cut_counts& a, const cut_counts& b) {
    return {a.tiles + b.tiles, a.partials + b.partials, a.long_rows + b.long_rows};
  }
};

/// The first number in `[low, high)` for which the monotone `holds`, or `high`.
template <class Predicate>
__device__ unsigned first_where(unsigned low, unsigned high, const Predicate& holds) {
  while (low < high) {
    const unsigned middle = low + (high - low) / 2;
    if (holds(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

struct tile_cutter {
  unsigned rows;
  const std::int32_t* offsets;
  /// The values in a cache line, and how far into one the first lies.
  unsigned line_entries;
  unsigned phase;
  /// Null when only counting.
  tile* tiles = nullptr;
  long_row* long_rows = nullptr;

  /// Advances `at` past the section's tiles.
  __device__ void cut(std::size_t section, cut_counts& at) const {
    const unsigned end = first_row_of(section + 1);
    for (unsigned row = first_row_of(section); row < end;) {
      if (offset(row + 1) - offset(row) > tile_entries) {
        cut_long_row(row++, at);
        continue;
      }
      const unsigned first = start_of(row);
      const unsigned next = first_where(row + 1, ::min(end, row + tile_rows), [&](unsigned last) {
        return offset(last + 1) - first > tile_entries;
      });
      emit(at, tile::spanning(first, offset(next) - first, static_cast<int>(row), next - row));
      row = next;
    }
  }

 private:
  [[nodiscard]] __device__ unsigned offset(unsigned row) const {
    return static_cast<unsigned>(offsets[row]);
  }

  /// A tile starts at a cache line if it can, which saves a third of the requests for its values.
  /// The entries that this adds belong to none of its rows.
  [[nodiscard]] __device__ unsigned start_of(unsigned row) const {
    const unsigned first = offset(row);
    const unsigned added = (first + phase) % line_entries;
    const bool fits = added <= first && offset(row + 1) - first + added <= tile_entries;
    return fits ? first - added : first;
  }

  [[nodiscard]] __device__ unsigned first_row_of(std::size_t section) const {
    return first_where(0, rows, [&](unsigned row) {
      return std::size_t{offset(row)} + row >= section * section_items;
    });
  }

  __device__ void emit(cut_counts& at, const tile& made) const {
    if (tiles != nullptr) {
      tiles[at.tiles] = made;
    }
    ++at.tiles;
  }

  __device__ void cut_long_row(unsigned row, cut_counts& at) const {
    const unsigned first_partial = at.partials;
    const unsigned end = offset(row + 1);
    for (unsigned first = offset(row); first < end; first += chunk_entries) {
      emit(at, tile::spanning(first, ::min(chunk_entries, end - first),
                              static_cast<int>(~at.partials++), 1));
    }
    if (long_rows != nullptr) {
      long_rows[at.long_rows] = {row, first_partial, at.partials - first_partial};
    }
    ++at.long_rows;
  }
};

}  // namespace sharded::detail::native
