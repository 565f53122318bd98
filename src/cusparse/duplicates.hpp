#pragma once

#include "sparse/engine.hpp"

namespace sharded::detail::vendor {

/// Throws, naming the place in the matrix, if a row has the same column twice: cuSPARSE does not
/// promise a right result then. Blocks.
void refuse_duplicate_columns(const shard_matrix& shard, const origin& from);

}  // namespace sharded::detail::vendor
