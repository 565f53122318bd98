#pragma once

#include <sharded/core/config.hpp>

#include "sparse/engine.hpp"

#include <cstddef>
#include <cstdint>

namespace sharded::detail {

/// Whether each of a row's columns is greater than the one before it.
[[nodiscard]] SHARDED_FN inline bool ascend(const std::int32_t* columns, std::size_t length) {
  for (std::size_t k = 1; k < length; ++k) {
    if (columns[k - 1] >= columns[k]) {
      return false;
    }
  }
  return true;
}

/// Throws, naming the first position, if a column index of the shard is out of range, as after an
/// edit. Blocks.
void check_columns(const shard_matrix& shard, const origin& from);

/// Whether `ascend` holds for every row. Blocks, and takes several times as long as that check.
[[nodiscard]] bool all_rows_ascend(const shard_matrix& shard, const origin& from);

}  // namespace sharded::detail
