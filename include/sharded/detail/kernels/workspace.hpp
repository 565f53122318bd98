#pragma once

#include <sharded/core/config.hpp>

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

/// Memory for `Count` elements, fit for registers, shared memory and CUB whatever constructors `T`
/// has.
template <class T, std::size_t Count = 1>
struct uninitialized {
  alignas(T) unsigned char bytes[Count * sizeof(T)];

  [[nodiscard]] SHARDED_FN T* data() noexcept { return reinterpret_cast<T*>(bytes); }
  [[nodiscard]] SHARDED_FN const T* data() const noexcept {
    return reinterpret_cast<const T*>(bytes);
  }
};

}  // namespace sharded::detail
