#pragma once

#include <cstddef>
#include <cstdint>

// Chooses how a shard's tiles are run, from what its plan has measured and what its GPU has.
namespace sharded::detail::native {

struct gpu_limits {
  std::size_t sms = 0;                 ///< Of the shard's place.
  std::size_t l2_bytes = 0;            ///< Of its GPU.
  std::size_t block_shared_bytes = 0;  ///< The most that a block can ask for.
};

struct shard_profile {
  std::size_t value_bytes = 0;
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::size_t entries = 0;
  std::size_t tiles = 0;
  std::size_t tiling_bytes = 0;
  /// In the tiles of each kind.
  std::size_t wide_entries = 0;
  std::size_t patterned_entries = 0;
  std::size_t scattered_entries = 0;
};

/// Blocks of the streaming kernel on one SM. This leaves each thread 40 registers.
inline constexpr unsigned streaming_blocks = 12;
/// The most tile groups in a block of the resident kernel.
inline constexpr unsigned max_tile_groups = 8;
/// Shared memory is carved out of the L1 cache. Where the gathers range too widely for 16 bits,
/// more cache is worth more than more tile groups.
inline constexpr unsigned wide_tile_groups = 5;

/// Of the resident kernel, or zero if the shard is best streamed.
[[nodiscard]] unsigned tile_groups_for(const shard_profile& shard, const gpu_limits& gpu) noexcept;

/// The buckets that a table of hot columns could have beside stages of so many bytes. Zero if the
/// shard is not worth searching for any.
[[nodiscard]] std::size_t hot_buckets_for(const shard_profile& shard, const gpu_limits& gpu,
                                          std::size_t stage_bytes,
                                          std::size_t bucket_bytes) noexcept;

/// Whether a table whose columns hold `hot_entries` saves more than looking in it costs.
[[nodiscard]] bool repays_table(const shard_profile& shard, const gpu_limits& gpu,
                                std::size_t buckets, std::size_t hot_entries) noexcept;

/// What a gather brings into the L2 cache when it misses.
enum class fetch : std::uint8_t { sectors, lines };

/// Lines where all of x will be wanted and can stay in the cache. That rules out several passes.
[[nodiscard]] fetch fetch_for(const shard_profile& shard, const gpu_limits& gpu) noexcept;

/// Into how many ranges x is best cut, with a pass over the scattered tiles for each.
[[nodiscard]] unsigned passes_for(const shard_profile& shard, const gpu_limits& gpu) noexcept;

}  // namespace sharded::detail::native
