#pragma once

#include <sharded/sparse/engine.hpp>

namespace sharded::detail {

/// Throws, naming the first position, if a column index of the shard is out of range, as after an
/// edit. Blocks.
void check_columns(const shard_matrix& shard, const origin& from);

}  // namespace sharded::detail
