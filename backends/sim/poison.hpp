#pragma once

#include "sim/history.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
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

/// Eight bytes that repeat from address zero. Arithmetic on them must change them, which it does
/// not do to a quiet NaN such as all ones. As integers they are large and odd-looking.
enum class poison_kind : std::uint64_t {
  float_nan = 0xffa5a5a5ffa5a5a5U,  ///< Signalling, like the next.
  double_nan = 0xfff5a5a5ffa5a5a5U,
  /// No bytes are a signalling NaN of both types, so for unknown types it is about 1e-38 or 1e-305.
  tiny = 0x00a5a5a500a5a5a5U,
};

[[nodiscard]] inline std::byte poison_at(poison_kind kind, const std::byte& where) noexcept {
  return static_cast<std::byte>(static_cast<std::uint64_t>(kind) >> (address_of(&where) % 8 * 8));
}

inline void fill_with(poison_kind kind, std::span<std::byte> bytes) noexcept {
  const std::span start = bytes.first(std::min<std::size_t>(bytes.size(), 1024));
  for (std::byte& each : start) {
    each = poison_at(kind, each);
  }
  for (std::size_t done = start.size(); done < bytes.size(); done += start.size()) {
    std::memcpy(&bytes[done], start.data(), std::min(start.size(), bytes.size() - done));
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
    poison_kind kind, std::span<const std::byte> bytes) noexcept {
  const auto is_poison = [kind](const std::byte& each) { return each == poison_at(kind, each); };
  // The pattern repeats, so the usual case is one fast comparison.
  constexpr std::size_t period = sizeof(kind);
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
