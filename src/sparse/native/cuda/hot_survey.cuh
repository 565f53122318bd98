#pragma once

#include "array/buffer.hpp"
#include "sparse/engine.hpp"
#include "sparse/native/hot_columns.hpp"

#include <cstddef>

namespace sharded::detail::native {

/// A shard's most used columns.
struct hot_columns {
  buffer<column_pair> pairs{};  ///< For each bucket.
  std::size_t entries = 0;      ///< In those columns.
};

/// Counts on the device, with four bytes of scratch for each column. Blocks.
[[nodiscard]] hot_columns find_hot_columns(const shard_matrix& shard, const column_hash& hash,
                                           const origin& from);

}  // namespace sharded::detail::native
