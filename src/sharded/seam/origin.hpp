#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string_view>

namespace sharded::detail {

/// The public call that caused something, for errors and hazard reports.
struct origin {
  std::string_view label{};  ///< A string literal, so it can be kept.
  std::source_location where{};
};

enum class copy_kind : std::uint8_t { host_to_place, place_to_host, place_to_place };

struct copy_request {
  copy_kind kind = copy_kind::place_to_place;
  void* to = nullptr;
  const void* from = nullptr;
  std::size_t bytes = 0;
};

}  // namespace sharded::detail
