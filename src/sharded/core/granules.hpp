#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace sharded::detail {

/// Consecutive bytes of a contiguous range that belong to one place.
struct granule_run {
  std::size_t place = 0;
  std::size_t bytes = 0;

  friend bool operator==(const granule_run&, const granule_run&) = default;
};

/// Rounds back-to-back shards to runs of whole granules that cover them all. Every border moves to
/// the nearest granule border, so a shard much smaller than a granule may get no run.
[[nodiscard]] std::vector<granule_run> round_to_granules(std::span<const granule_run> shards,
                                                         std::size_t granularity);

}  // namespace sharded::detail
