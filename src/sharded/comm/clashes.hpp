#pragma once

#include <sharded/places/segment.hpp>

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

namespace sharded::detail {

/// Memory that a rank reads or writes. Work in place counts as the write alone.
struct rank_use {
  region memory{};
  access_mode mode = access_mode::read;
  std::size_t rank = 0;
  std::string_view verb{};
  std::size_t transfer = 0;  ///< Which collective or message of its guard.
};

/// Two uses that overlap.
struct clash {
  rank_use writer;
  rank_use other;
};

/// A write that overlaps another use, if there is one. Costs one sort of the uses.
[[nodiscard]] std::optional<clash> find_clash(std::vector<rank_use> uses);

}  // namespace sharded::detail
