#pragma once

#include "amg/scaling.hpp"

#include <cstddef>
#include <cstdint>

namespace sharded::detail::multigrid {

inline constexpr std::int32_t no_aggregate = -1;

struct aggregates {
  sharded_array<std::int32_t> of_node;  ///< Numbered in the order of their roots.
  std::size_t count;
};

/// Groups the nodes round roots that are more than two strong links apart. A link is strong if
/// it has that share of its node's strongest. Blocks.
[[nodiscard]] aggregates aggregate(const setup_call& call, const level& fine, double strong_share);

}  // namespace sharded::detail::multigrid
