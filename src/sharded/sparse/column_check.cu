#include <sharded/array/buffer.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/kernels/atomic.hpp>
#include <sharded/kernels/entries.hpp>
#include <sharded/sparse/column_check.hpp>

#include <algorithm>
#include <array>

namespace sharded::detail {
namespace {

struct find_first_outside {
  const std::int32_t* colinds;
  std::int32_t cols;
  std::size_t* first;

  SHARDED_FN void operator()(std::size_t k) const {
    if (colinds[k] < 0 || colinds[k] >= cols) {
      atomic_min(first, k);
    }
  }
};

}  // namespace

void check_columns(const shard_matrix& shard, const origin& from) {
  if (shard.nnz == 0) {
    return;
  }
  std::array first{shard.nnz};
  const buffer<std::size_t> found(shard.home, 1, from);
  found.upload(first, from);
  const find_first_outside body{.colinds = shard.colinds.as<const std::int32_t>(),
                                .cols = static_cast<std::int32_t>(shard.cols),
                                .first = found.data()};
  batch work(stream_access::group(shard.home), from);
  work.add(shard.home, make_index_entries(shard.nnz, body))
      .named("check columns")
      .reads(shard.colinds)
      .updates(found.memory());
  work.run(blocking::no);
  found.download(first, from);
  if (first[0] != shard.nnz) {
    const std::int64_t position = shard.host_offsets[0] + static_cast<std::int64_t>(first[0]);
    const auto rows_before = static_cast<std::size_t>(
        std::ranges::upper_bound(shard.host_offsets, position) - shard.host_offsets.begin() - 1);
    refuse(from.label, "colinds[", position, "], in row ", shard.first_row + rows_before,
           ", lies outside the matrix's ", shard.cols, " columns, which count from 0; correct it");
  }
}

}  // namespace sharded::detail
