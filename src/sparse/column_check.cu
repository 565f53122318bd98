#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/entries.hpp>
#include <sharded/detail/kernels/sorted_runs.hpp>
#include <sharded/places/atomic.hpp>

#include "array/buffer.hpp"
#include "sparse/column_check.hpp"

#include <algorithm>
#include <array>

namespace sharded::detail {
namespace {

struct check_entry {
  const std::int32_t* offsets;
  std::size_t rows;
  const std::int32_t* colinds;
  std::int32_t cols;
  std::uint32_t* first_outside;
  std::uint32_t* first_descent;

  SHARDED_FN void operator()(std::size_t k) const {
    if (colinds[k] < 0 || colinds[k] >= cols) {
      atomic_min(first_outside, static_cast<std::uint32_t>(k));
    }
    if (k != 0 && colinds[k - 1] >= colinds[k] && !starts_row(k)) {
      atomic_min(first_descent, static_cast<std::uint32_t>(k));
    }
  }

  [[nodiscard]] SHARDED_FN bool starts_row(std::size_t k) const {
    const auto entry = static_cast<std::int32_t>(k);
    const auto is_before = [this, entry](std::size_t row) { return offsets[row] < entry; };
    return offsets[first_failing(std::size_t{0}, rows, is_before)] == entry;
  }
};

}  // namespace

row_order check_columns(const shard_matrix& shard, const origin& from) {
  if (shard.nnz == 0) {
    return row_order::ascending;
  }
  const auto none = static_cast<std::uint32_t>(shard.nnz);
  std::array first{none, none};
  const buffer<std::uint32_t> found(shard.home, first.size(), from);
  found.upload(first, from);
  const check_entry body{.offsets = shard.offsets.as<const std::int32_t>(),
                         .rows = shard.rows,
                         .colinds = shard.colinds.as<const std::int32_t>(),
                         .cols = static_cast<std::int32_t>(shard.cols),
                         .first_outside = found.data(),
                         .first_descent = found.data() + 1};
  batch work(internals::group(shard.home), from);
  work.add(shard.home, make_index_entries(shard.nnz, body))
      .named("check columns")
      .reads(shard.offsets)
      .reads(shard.colinds)
      .updates(found.memory());
  work.run(blocking::no);
  found.download(first, from);
  if (first[0] != none) {
    const std::int64_t position = shard.host_offsets[0] + static_cast<std::int64_t>(first[0]);
    const auto rows_before = static_cast<std::size_t>(
        std::ranges::upper_bound(shard.host_offsets, position) - shard.host_offsets.begin() - 1);
    refuse(from.label, "colinds[", position, "], in row ", shard.first_row + rows_before,
           ", lies outside the matrix's ", shard.cols, " columns, which count from 0; correct it");
  }
  return first[1] == none ? row_order::ascending : row_order::other;
}

}  // namespace sharded::detail
