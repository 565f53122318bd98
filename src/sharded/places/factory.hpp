#pragma once

#include <sharded/places/place_group.hpp>
#include <sharded/seam/backend.hpp>

#include <memory>

namespace sharded::detail {

/// A group over any backend.
[[nodiscard]] place_group make_group(std::unique_ptr<backend> engine);

}  // namespace sharded::detail
