#pragma once

#include <sharded/core/config.hpp>

#include "sparse/engine.hpp"

#include <cstddef>
#include <cstdint>

namespace sharded::detail {

enum class row_order : std::uint8_t {
  ascending,  ///< In every row, each column is greater than the one before it.
  other,
};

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
row_order check_columns(const shard_matrix& shard, const origin& from);

}  // namespace sharded::detail
