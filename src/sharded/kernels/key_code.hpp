#pragma once

#include <sharded/core/config.hpp>
#include <sharded/core/numbers.hpp>

#include <concepts>

namespace sharded::detail {

/// A one-to-one map between the bits of numbers and unsigned integers. It is a value, not a type,
/// so that the numbers of one size share their kernels.
template <std::unsigned_integral Bits>
struct key_code {
  static constexpr auto top = static_cast<Bits>(Bits{1} << ((8 * sizeof(Bits)) - 1));

  Bits if_clear = 0;  ///< The bits to flip when the top bit is clear.
  Bits if_set = 0;

  /// Puts integers in their order, and floating-point numbers in IEEE 754's totalOrder.
  template <number T>
  [[nodiscard]] static constexpr key_code ordering() noexcept {
    if constexpr (real_number<T>) {
      return {top, static_cast<Bits>(~Bits{0})};
    } else {
      return std::signed_integral<T> ? key_code{top, top} : key_code{};
    }
  }

  /// Every code here flips the top bit or nothing, so the way back swaps the two cases.
  [[nodiscard]] constexpr key_code inverse() const noexcept { return {if_set, if_clear}; }
  [[nodiscard]] constexpr bool changes_keys() const noexcept { return if_set != 0; }

  SHARDED_FN Bits operator()(Bits key) const {
    return static_cast<Bits>(key ^ (key >= top ? if_set : if_clear));
  }
};

}  // namespace sharded::detail
