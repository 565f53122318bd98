#pragma once

#include "sparse/engine.hpp"

#include <cstdint>

namespace sharded::detail {

enum class row_order : std::uint8_t {
  ascending,  ///< In every row, each column is greater than the one before it.
  other,
};

/// Throws, naming the first position, if a column index of the shard is out of range, as after an
/// edit. Blocks.
row_order check_columns(const shard_matrix& shard, const origin& from);

}  // namespace sharded::detail
