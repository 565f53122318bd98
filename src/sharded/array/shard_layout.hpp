#pragma once

#include <sharded/array/shard.hpp>
#include <sharded/places/place_group.hpp>

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <ranges>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace sharded {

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
/// of sizes, one a place; or a list of `shard_spec`, for any number of shards on any places.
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
