#pragma once

#include <sharded/places/segment.hpp>

#include <cstddef>
#include <optional>
#include <vector>

namespace sharded::detail {

/// Memory that a rank reads or writes. Work in place counts as the write alone.
struct rank_use {
  region memory{};
  access_mode mode = access_mode::read;
  std::size_t rank = 0;
};

/// The ranks of two uses that overlap.
struct clash {
  std::size_t writer;
  std::size_t other;
};

/// A write that overlaps another use, if there is one.
[[nodiscard]] std::optional<clash> find_clash(std::vector<rank_use> uses);

}  // namespace sharded::detail
