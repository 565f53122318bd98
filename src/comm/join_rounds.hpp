#pragma once

#include <sharded/detail/runtime/task.hpp>

#include <cstddef>
#include <vector>

// How all ranks come to know a result that is joined from theirs, in a number of messages that
// grows with the logarithm of the ranks. They are cut into a few runs of nearly equal length, each
// of those likewise, and so on. From the shortest runs up, each rank has its own run's result,
// takes those of the sibling runs from one member of each, and joins them.
namespace sharded::detail {

/// The most runs that a round joins. A message costs far less than a further round.
inline constexpr std::size_t join_radix = 8;

/// One rank's part in a round.
struct join_round {
  std::vector<index_range> runs{};  ///< Of ranks, in order.
  std::size_t own_run = 0;
  std::vector<std::size_t>
      sources{};  ///< For each run, the rank that this one has its result from.
  std::vector<std::size_t> targets{};  ///< The ranks that get the own run's from this one.
};

/// There is at least one. In the first its own run is the rank alone, and the last covers all.
[[nodiscard]] std::vector<join_round> join_rounds(std::size_t rank, std::size_t ranks);

}  // namespace sharded::detail
