#pragma once

#include <sharded/places/stream.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace sharded {

/// What an array can hold.
template <class T>
concept array_value =
    std::is_trivially_copyable_v<T> && std::same_as<T, std::remove_cv_t<T>> && !std::is_array_v<T>;

/// How the shards of a container lie in memory.
enum class backing : std::uint8_t {
  separate,    ///< An allocation a shard.
  contiguous,  ///< One range of addresses with no gaps, each part of it in its shard's place.
};

/// A view of one shard. The pointer is to the place's memory, and lasts as long as the array's.
template <class T>
struct array_shard {
  T* data;
  std::size_t size;
  std::size_t global_offset;  ///< The index in the whole array of `data[0]`.
  std::size_t place;
  sharded::stream stream;
};

/// One shard to allocate.
struct shard_spec {
  std::size_t size = 0;
  std::size_t place = 0;
  std::optional<sharded::stream> stream{};  ///< Of that place. By default, a pooled one.
};

/// One shard of the caller's own memory, to adopt.
template <array_value T>
struct borrowed_shard {
  T* data = nullptr;
  std::size_t size = 0;
  std::size_t place = 0;
  std::optional<sharded::stream> stream{};  ///< Of that place. By default, a pooled one.
};

struct array_options {
  std::size_t color = 0;  ///< Of the pooled streams, for shards that name none.
};

}  // namespace sharded
