#pragma once

#include "array/buffer.hpp"
#include "sparse/engine.hpp"
#include "sparse/native/cuda/layout.cuh"

#include <cstddef>

namespace sharded::detail::native {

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

/// Builds it on the device. Blocks, because the host must learn the sizes to allocate.
[[nodiscard]] tiling make_tiling(const shard_matrix& shard, std::size_t value_bytes,
                                 const origin& from);

}  // namespace sharded::detail::native
