#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace sharded::detail::native {

/// How many entries read x far from where both their predecessor in the row and their counterpart
/// in the row above do. The simulator's clock charges extra for these.
[[nodiscard]] std::size_t count_scattered_gathers(std::span<const std::int32_t> offsets,
                                                  const std::int32_t* colinds) noexcept;

}  // namespace sharded::detail::native
