#pragma once

#include "array/buffer.hpp"
#include "sparse/engine.hpp"
#include "sparse/native/grid_strides.hpp"
#include "sparse/native/row_lists.hpp"

namespace sharded::detail::native {

/// What an SpMM needs to know of a shard. It depends on its indices alone.
struct row_survey {
  buffer<entry_run> runs{};
  buffer<long_row> long_rows{};
  list_counts ends{};
  grid_strides strides{};
};

/// Takes it on the device. Blocks, because the host must learn the sizes to allocate.
[[nodiscard]] row_survey survey_rows(const shard_matrix& shard, const origin& from);

}  // namespace sharded::detail::native
