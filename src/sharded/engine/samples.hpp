#pragma once

#include <sharded/seam/task.hpp>

#include <cstddef>

namespace sharded::detail {

/// Copies `count` elements that are `stride` elements apart. Precompiled.
[[nodiscard]] task_entries make_sample_entries(const std::byte* first, std::size_t stride,
                                               std::size_t count, std::size_t element_bytes,
                                               std::byte* out);

}  // namespace sharded::detail
