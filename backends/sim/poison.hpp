#pragma once

#include "sim/history.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>

// Weak, so that a program which is built with AddressSanitizer has them although the library is
// not.
// NOLINTBEGIN(*-reserved-identifier, cert-dcl*, readability-identifier-naming,
// *-redundant-declaration)
extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* first, std::size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* first, std::size_t bytes);
}
// NOLINTEND(*-reserved-identifier, cert-dcl*, readability-identifier-naming,
// *-redundant-declaration)

// Marks bytes that the program must leave alone, and finds out whether it has.
namespace sharded::detail::simulated {

/// Under AddressSanitizer, an access to these bytes now stops the program at its line.
inline void forbid_access(std::span<const std::byte> bytes) noexcept {
  if (__asan_poison_memory_region != nullptr) {
    __asan_poison_memory_region(bytes.data(), bytes.size());
  }
}

inline void allow_access(std::span<const std::byte> bytes) noexcept {
  if (__asan_unpoison_memory_region != nullptr) {
    __asan_unpoison_memory_region(bytes.data(), bytes.size());
  }
}

/// Any aligned float or double of these bytes is a NaN. Unlike all ones, they are also an integer
/// that no program is likely to write or to expect.
[[nodiscard]] inline std::byte poison_at(const std::byte& where) noexcept {
  return static_cast<std::byte>(0xfff5a5a5U >> (address_of(&where) % 4 * 8));
}

inline void fill_with_poison(std::span<std::byte> bytes) noexcept {
  for (std::byte& each : bytes) {
    each = poison_at(each);
  }
}

/// From the first to the last of the bytes that fail the test.
template <class Test>
[[nodiscard]] std::optional<interval> failing_part(std::span<const std::byte> bytes,
                                                   const Test& holds) noexcept {
  const auto first = std::find_if_not(bytes.begin(), bytes.end(), holds);
  if (first == bytes.end()) {
    return std::nullopt;
  }
  return interval_of({first, std::find_if_not(bytes.rbegin(), bytes.rend(), holds).base()});
}

[[nodiscard]] inline std::optional<interval> unpoisoned_part(
    std::span<const std::byte> bytes) noexcept {
  const auto is_poison = [](const std::byte& each) { return each == poison_at(each); };
  // The pattern repeats, so the usual case is one fast comparison.
  constexpr std::size_t period = 4;
  if (bytes.size() > period && !failing_part(bytes.first(period), is_poison) &&
      std::memcmp(bytes.data(), bytes.data() + period, bytes.size() - period) == 0) {
    return std::nullopt;
  }
  return failing_part(bytes, is_poison);
}

/// `before` has the size of `bytes`, which is not zero.
[[nodiscard]] inline std::optional<interval> changed_part(
    std::span<const std::byte> bytes, std::span<const std::byte> before) noexcept {
  if (std::memcmp(bytes.data(), before.data(), bytes.size()) == 0) {
    return std::nullopt;
  }
  return failing_part(bytes, [&](const std::byte& each) {
    return each == before[static_cast<std::size_t>(&each - bytes.data())];
  });
}

}  // namespace sharded::detail::simulated
