#pragma once

#include <sharded/detail/runtime/task.hpp>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace sharded::detail::simulated {

using address = std::uintptr_t;

[[nodiscard]] inline address address_of(const void* pointer) noexcept {
  return reinterpret_cast<address>(pointer);
}

/// The bytes from `begin` up to `end`.
struct interval {
  address begin = 0;
  address end = 0;
};

/// A set of bytes that is not empty: one run, or several equal runs with gaps between them.
struct byte_runs {
  address first = 0;
  std::size_t bytes = 0;
  std::size_t count = 1;
  std::size_t stride = 0;  ///< More than `bytes`, unless there is one run.

  [[nodiscard]] static byte_runs of(interval whole) noexcept {
    return {.first = whole.begin, .bytes = whole.end - whole.begin};
  }
  /// For an access that is not empty. One that would wrap around ends at the last address.
  [[nodiscard]] static byte_runs of(const memory_access& access) noexcept;

  [[nodiscard]] interval run(std::size_t index) const noexcept {
    return {.begin = first + (index * stride), .end = first + (index * stride) + bytes};
  }
  [[nodiscard]] address end() const noexcept { return run(count - 1).end; }

  friend auto operator<=>(const byte_runs&, const byte_runs&) = default;
};

/// The first run of bytes that is in both. Equal strides take constant time.
[[nodiscard]] std::optional<interval> first_overlap(const byte_runs& a,
                                                    const byte_runs& b) noexcept;

}  // namespace sharded::detail::simulated
