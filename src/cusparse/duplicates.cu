#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/entries.hpp>
#include <sharded/places/atomic.hpp>

#include "array/buffer.hpp"
#include "cusparse/duplicates.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace sharded::detail::vendor {
namespace {

/// Raises the flag if a row's columns do not strictly ascend.
struct flag_unsorted_row {
  const std::int32_t* offsets;
  const std::int32_t* colinds;
  int* flag;

  SHARDED_FN void operator()(std::size_t row) const {
    for (std::int64_t k = std::int64_t{offsets[row]} + 1; k < offsets[row + 1]; ++k) {
      if (colinds[k - 1] >= colinds[k]) {
        atomic_exchange(flag, 1);
        return;
      }
    }
  }
};

bool rows_ascend(const shard_matrix& shard, const origin& from) {
  std::array<int, 1> unsorted{};
  const buffer<int> flag(shard.home, 1, from);
  flag.upload(unsorted, from);
  const flag_unsorted_row body{.offsets = shard.offsets.as<const std::int32_t>(),
                               .colinds = shard.colinds.as<const std::int32_t>(),
                               .flag = flag.data()};
  batch work(internals::group(shard.home), from);
  work.add(shard.home, make_index_entries(shard.rows, body))
      .reads(shard.offsets)
      .reads(shard.colinds)
      .updates(flag.memory());
  work.run(blocking::no);
  flag.download(unsorted, from);
  return unsorted[0] == 0;
}

}  // namespace

void refuse_duplicate_columns(const shard_matrix& shard, const origin& from) {
  if (rows_ascend(shard, from)) {
    return;
  }
  // Unsorted rows are rare and allowed, so the exact answer is left to the host.
  std::vector<std::int32_t> colinds(shard.nnz);
  batch work(internals::group(shard.home), from);
  work.copy(shard.home, copy_kind::place_to_host, untracked(colinds.data(), colinds.size()),
            shard.colinds);
  work.run(blocking::yes);
  for (std::size_t row = 0; row < shard.rows; ++row) {
    const auto first = colinds.begin() + (shard.host_offsets[row] - shard.host_offsets[0]);
    const auto last = colinds.begin() + (shard.host_offsets[row + 1] - shard.host_offsets[0]);
    std::sort(first, last);
    if (const auto twice = std::adjacent_find(first, last); twice != last) {
      refuse(from.label, "row ", shard.first_row + row, " has column ", *twice,
             " twice, which cuSPARSE does not allow; merge duplicates or use the native engine");
    }
  }
}

}  // namespace sharded::detail::vendor
