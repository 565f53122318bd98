#pragma once

#include "cuda/driver.hpp"

#include <cstddef>
#include <span>
#include <vector>

namespace sharded::detail::gpu {

/// The SMs of one green context.
using sm_set = std::vector<CUdevResource>;

/// Disjoint sets of at least the given sizes. They come from one split, as those of two would
/// overlap.
[[nodiscard]] std::vector<sm_set> split_sms(int device, std::span<const std::size_t> sm_counts);

}  // namespace sharded::detail::gpu
