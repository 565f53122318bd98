#pragma once

#include <cstddef>
#include <string_view>

namespace sharded::detail {

/// The temporary memory of a device entry that alone knows how much it needs, as with CUB.
struct workspace {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  std::size_t* needed = nullptr;  ///< If set, the entry stores its need here and enqueues nothing.
  std::string_view call{};        ///< For errors.
};

}  // namespace sharded::detail
