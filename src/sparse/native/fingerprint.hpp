#pragma once

#include <cstdint>
#include <span>

namespace sharded::detail::native {

/// A checksum that changes when one index does, or when two trade places. It runs before every
/// simulated product, so it is built for speed and not against collisions made on purpose.
[[nodiscard]] std::uint64_t fingerprint(std::span<const std::int32_t> indices) noexcept;

}  // namespace sharded::detail::native
