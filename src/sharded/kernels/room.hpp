#pragma once

#include <sharded/core/config.hpp>

#include <cstddef>

namespace sharded::detail {

/// Memory for `Count` elements, fit for registers, shared memory and CUB whatever constructors `T`
/// has.
template <class T, std::size_t Count = 1>
struct room {
  alignas(T) unsigned char bytes[Count * sizeof(T)];

  [[nodiscard]] SHARDED_FN T* data() noexcept { return reinterpret_cast<T*>(bytes); }
  [[nodiscard]] SHARDED_FN const T* data() const noexcept {
    return reinterpret_cast<const T*>(bytes);
  }
};

}  // namespace sharded::detail
