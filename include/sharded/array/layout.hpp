#pragma once

#include <sharded/places/place_group.hpp>
#include <sharded/places/stream.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace sharded {

/// What an array can hold.
template <class T>
concept array_value =
    std::is_trivially_copyable_v<T> && std::same_as<T, std::remove_cv_t<T>> && !std::is_array_v<T>;

/// How the shards of a container lie in memory.
enum class backing : std::uint8_t {
  separate,    ///< One allocation per shard.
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
  std::optional<sharded::stream> stream{};  ///< On that place; by default a pooled one.
};

/// One shard of the caller's own memory, to adopt.
template <array_value T>
struct borrowed_shard {
  T* data = nullptr;
  std::size_t size = 0;
  std::size_t place = 0;
  std::optional<sharded::stream> stream{};  ///< On that place; by default a pooled one.
};

/// Options for a new array.
struct array_options {
  /// Which of each place's pooled streams the shards use, unless they name a stream; see
  /// `place_group::stream`.
  std::size_t color = 0;
};

class shard_layout;

namespace detail {

/// A shard whose stream has been settled.
struct placed_shard {
  std::size_t size;
  stream home;
};

[[nodiscard]] std::vector<shard_spec> specs_of(const std::vector<placed_shard>& shards);

/// Settles the size and the stream of each shard, or refuses the layout.
[[nodiscard]] std::vector<placed_shard> place_shards(const shard_layout& layout,
                                                     const place_group& group,
                                                     const array_options& options,
                                                     std::string_view call);

}  // namespace detail

/// A parameter that says how to cut an array. It takes a total, which is shared out evenly; a list
/// of sizes, one per place; or a list of `shard_spec`, for any number of shards on any places.
class shard_layout {
 public:
  // NOLINTBEGIN(*-explicit-*)
  shard_layout(std::size_t total) noexcept : value_(total) {}
  shard_layout(std::initializer_list<std::size_t> sizes) : value_(std::vector(sizes)) {}
  shard_layout(std::initializer_list<shard_spec> specs) : value_(std::vector(specs)) {}

  template <std::ranges::common_range Range, class Value = std::ranges::range_value_t<Range>>
    requires std::same_as<Value, std::size_t> || std::same_as<Value, shard_spec>
  shard_layout(const Range& list)
      : value_(std::vector<Value>(std::ranges::begin(list), std::ranges::end(list))) {}
  // NOLINTEND(*-explicit-*)

 private:
  friend std::vector<detail::placed_shard> detail::place_shards(const shard_layout& layout,
                                                                const place_group& group,
                                                                const array_options& options,
                                                                std::string_view call);

  std::variant<std::size_t, std::vector<std::size_t>, std::vector<shard_spec>> value_;
};

}  // namespace sharded
