#pragma once

#include <sharded/places/place_group.hpp>
#include <sharded/seam/backend.hpp>

#include <memory>

namespace sharded::detail {

/// A group over any backend.
[[nodiscard]] place_group make_group(std::unique_ptr<backend> engine);

/// `stream_in_capture` for a CUDA stream, which has no group.
[[nodiscard]] bool native_stream_in_capture(native_stream asked);

}  // namespace sharded::detail
