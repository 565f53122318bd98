#pragma once

#include "amg/scaling.hpp"

#include <cstddef>
#include <cstdint>

namespace sharded::detail::multigrid {

inline constexpr std::int32_t no_aggregate = -1;

struct aggregates {
  /// They are in the order of their roots. Those of the level's nodes that others own are ghosts.
  index_map numbering;
  sharded_array<std::int32_t> of_node;         ///< By that map.
  sharded_array<std::int32_t> global_of_node;  ///< In one process it is the same array.
};

/// Groups the nodes round roots that are more than two strong links apart. A link is strong if
/// it has that share of its node's strongest. Collective.
[[nodiscard]] aggregates aggregate(const setup_call& call, const level& fine, double strong_share);

}  // namespace sharded::detail::multigrid
