#include <sharded/core/checked.hpp>
#include <sharded/core/granules.hpp>

namespace sharded::detail {

std::vector<granule_run> round_to_granules(std::span<const granule_run> shards,
                                           std::size_t granularity) {
  std::size_t total = 0;
  for (const granule_run& shard : shards) {
    total += shard.bytes;
  }
  std::vector<granule_run> runs;
  std::size_t end = 0;
  std::size_t covered = 0;
  for (const granule_run& shard : shards) {
    end += shard.bytes;
    const std::size_t border = end == total ? round_up(total, granularity)
                                            : (end + granularity / 2) / granularity * granularity;
    if (border > covered) {
      runs.push_back({.place = shard.place, .bytes = border - covered});
      covered = border;
    }
  }
  return runs;
}

}  // namespace sharded::detail
