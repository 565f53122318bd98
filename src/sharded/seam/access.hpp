#pragma once

#include <cstddef>
#include <cstdint>

namespace sharded::detail {

enum class access_mode : std::uint8_t {
  read,    ///< The bytes must have been written before.
  write,   ///< The old contents are not read.
  update,  ///< Read, then written.
};

/// Memory that a task touches: `count` runs of `bytes` bytes, whose starts are `stride` bytes
/// apart. Make one with `reads`, `writes` or `updates`.
struct memory_access {
  access_mode mode = access_mode::read;
  const void* first = nullptr;
  std::size_t bytes = 0;
  std::size_t count = 1;
  std::size_t stride = 0;
};

}  // namespace sharded::detail
