#pragma once

#include <cstddef>

namespace sharded {

/// What a group holds in one place's memory.
struct memory_usage {
  std::size_t bytes = 0;        ///< Allocated now. Contiguous ranges count in whole granules.
  std::size_t allocations = 0;  ///< Made since the group was, freed or not.

  friend bool operator==(const memory_usage&, const memory_usage&) = default;
};

}  // namespace sharded
