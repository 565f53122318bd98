#include "sparse/row_table.hpp"

#include <span>
#include <vector>

namespace sharded::detail {

row_table::row_table(const csr_state& matrix, const origin& from) {
  std::vector<shard_rows> shards;
  for (std::size_t i = 0; i < matrix.shard_count(); ++i) {
    if (const shard_matrix shard = matrix.shard(i); i == 0 || shard.rows != 0) {
      shards.push_back({shard.first_row + shard.rows,
                        shard.offsets.as<const std::int32_t>() + shard.rows,
                        shard.colinds.as<const std::int32_t>(), shard.values.data});
    }
  }
  if (shards.size() > 1) {
    later_ = buffer<shard_rows>(matrix.shard(0).home, shards.size() - 1, from);
    later_.upload(std::span(shards).subspan(1), from);
  }
  rows_ = {shards.front(), later_.data(), static_cast<unsigned>(later_.size()),
           static_cast<unsigned>(matrix.shape().value_type.size)};
}

void row_table::declare_indices(step& task, const csr_state& matrix) const {
  if (later_.size() != 0) {
    task.reads(later_.memory());
  }
  for (const raw_array* array : {&matrix.offsets(), &matrix.colinds()}) {
    task.uses(array->regions(0, array->size()), access_mode::read);
  }
}

void row_table::declare_values(step& task, const csr_state& matrix) {
  task.uses(matrix.values().regions(0, matrix.values().size()), access_mode::read);
}

}  // namespace sharded::detail
