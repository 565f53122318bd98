#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace sharded::detail::gpu {

/// Refuses memory that kernels of the current context, which is of `device`, could not use.
void require_reach(std::span<const std::byte> memory, int device, std::string_view label);

}  // namespace sharded::detail::gpu
