#pragma once

#include "array/buffer.hpp"
#include "sparse/engine.hpp"
#include "sparse/native/arithmetic.hpp"
#include "sparse/native/row_lists.hpp"

#include <cstddef>
#include <cstdint>

// What the plan of an SpMV stores. A shard is cut into tiles: runs of whole rows, or chunks of one
// long row. Each has a descriptor and a payload of its own:
//
//   tile_header
//   row table       rows + 1 offsets into the tile; `pattern_row`s in a patterned tile
//   row list        the rows that a sub-warp sums, then those that a warp sums
//   patterns        patterned tiles: the columns of each distinct row, less its shift
//   ------------    the part above is staged in shared memory
//   narrow_columns  windowed and banded tiles
namespace sharded::detail::native {

inline constexpr unsigned tile_threads = 128;
inline constexpr unsigned tile_entries = chunk_entries;
inline constexpr unsigned tile_rows = 512;
/// Thread t loads the entries t, t + 128, … of a tile.
inline constexpr unsigned thread_entries = tile_entries / tile_threads;

/// Payloads are addressed and copied in these. Each thread stages at most one.
using payload_unit = uint4;
inline constexpr unsigned max_staged_bytes = tile_threads * sizeof(payload_unit);

/// Where a tile's columns come from.
enum class tile_form : std::uint32_t {
  wide,       ///< The caller's 32-bit indices.
  windowed,   ///< 16 bits an entry, in a few windows of columns.
  banded,     ///< 16 bits an entry, from the tile's first column.
  patterned,  ///< One list for all the rows that are equal up to a shift.
};

[[nodiscard]] __device__ inline bool is_narrow(tile_form form) {
  return form == tile_form::windowed || form == tile_form::banded;
}

/// The fields share one word, rather than being bit-fields, so that a tile stays in four registers.
struct alignas(16) tile {
  std::uint32_t first_entry;
  /// Negative for a chunk, whose sum goes to the partial sum `~first_row`.
  std::int32_t first_row;
  std::uint32_t payload;
  std::uint32_t fields;

  [[nodiscard]] __device__ static tile spanning(unsigned first_entry, unsigned entries,
                                                int first_row, unsigned rows) {
    return {first_entry, first_row, 0, entries | rows << 11U};
  }
  /// `staged_units` is even.
  [[nodiscard]] __device__ tile stored_as(tile_form form, bool skewed, bool scattered,
                                          unsigned staged_units, unsigned payload_at) const {
    return {first_entry, first_row, payload_at,
            fields | static_cast<unsigned>(form) << 21U | static_cast<unsigned>(skewed) << 23U |
                static_cast<unsigned>(scattered) << 24U | staged_units << 24U};
  }
  /// With no entries and no rows, but it exists if this one does.
  [[nodiscard]] __device__ tile emptied() const { return {0, 0, 0, exists() ? 1U << 23U : 0}; }

  [[nodiscard]] __device__ unsigned entries() const { return fields & 0x7FFU; }
  [[nodiscard]] __device__ unsigned rows() const { return fields >> 11U & 0x3FFU; }
  [[nodiscard]] __device__ tile_form form() const { return tile_form{fields >> 21U & 3U}; }
  /// Whether its products are staged with gaps, because its rows would share memory banks.
  [[nodiscard]] __device__ bool skewed() const { return (fields >> 23U & 1U) != 0; }
  /// Whether it is wide, its rows are short and sorted, and its columns lie evenly over all of x.
  [[nodiscard]] __device__ bool scattered() const { return (fields >> 24U & 1U) != 0; }
  [[nodiscard]] __device__ unsigned staged_units() const { return fields >> 24U & ~1U; }
  [[nodiscard]] __device__ bool is_chunk() const { return first_row < 0; }
  /// False for the zeroed tile that marks the end of the work.
  [[nodiscard]] __device__ bool exists() const { return fields != 0; }
};

struct alignas(8) tile_header {
  std::uint16_t subwarp_rows;
  std::uint16_t warp_rows;
  /// Byte offsets into the payload.
  std::uint16_t list_at;
  std::uint16_t patterns_at;
};

/// Entry k of the row is entry `offset + k` of the tile, in column `patterns[pattern + k] + shift`.
struct pattern_row {
  /// A row's shift is its first column modulo this.
  static constexpr int shifts = 1024;

  std::uint32_t fields;

  [[nodiscard]] __device__ static pattern_row of(unsigned offset, unsigned pattern,
                                                 unsigned shift) {
    return {offset | pattern << 12U | shift << 22U};
  }
  [[nodiscard]] __device__ unsigned offset() const { return fields & 0xFFFU; }
  [[nodiscard]] __device__ unsigned pattern() const { return fields >> 12U & 0x3FFU; }
  [[nodiscard]] __device__ unsigned shift() const { return fields >> 22U; }
};

/// A code's column is `code + bases[code >> 11]`. A windowed tile touches at most 32 aligned
/// windows of 2,048 columns, and has a base for each. A banded tile's bases are all equal.
struct alignas(16) narrow_columns {
  static constexpr unsigned window_bits = 11;

  std::int32_t bases[warp_lanes];
  /// Each thread's codes are one load. Those past the tile's end repeat its last column.
  std::uint16_t codes[tile_threads][thread_entries];
};

struct tile_totals {
  unsigned payload_units = 0;
  unsigned wide_entries = 0;
  unsigned patterned_entries = 0;
  unsigned scattered_entries = 0;
  unsigned scattered_rows = 0;
  unsigned scattered_units = 0;  ///< Of their payloads.
};

/// A shard's tiles and their payloads, in its place's memory. They depend on its indices alone.
struct tiling {
  buffer<tile> tiles{};
  buffer<payload_unit> payloads{};
  buffer<long_row> long_rows{};
  std::size_t partials = 0;  ///< The chunks of all the long rows.
  tile_totals totals{};

  [[nodiscard]] std::size_t bytes() const noexcept {
    return tiles.memory().bytes + payloads.memory().bytes + long_rows.memory().bytes;
  }
};

/// What a section of the shard yields, or where in the plan's arrays that begins.
struct cut_counts {
  std::uint32_t tiles = 0;
  std::uint32_t partials = 0;
  std::uint32_t long_rows = 0;

  friend cut_counts operator+(const cut_counts& a, const cut_counts& b) {
    return {a.tiles + b.tiles, a.partials + b.partials, a.long_rows + b.long_rows};
  }
};

/// Builds a tiling on the device. Each call waits for the kernels of the one before, since the host
/// must learn the sizes to allocate, and leaves its own running.
class tiling_builder {
 public:
  tiling_builder(const shard_matrix& shard, std::size_t value_bytes, const origin& from);
  void measure();
  [[nodiscard]] tiling encode() &&;

 private:
  shard_matrix shard_;
  std::size_t value_bytes_;
  origin from_;
  buffer<cut_counts> counts_;
  buffer<tile_totals> totals_;
  tiling plan_;
};

}  // namespace sharded::detail::native
