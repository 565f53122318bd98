#pragma once

#include <sharded/algorithm/zip.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>

// A callable that takes an output by value would compile, and what it assigns would be lost.
namespace sharded::detail {

/// Whether `Function` accepts a temporary for the argument at `At`, which is an output.
template <std::size_t At, class Function, class... Arguments, std::size_t... Indices>
constexpr bool loses_output(std::index_sequence<Indices...> /*all*/) {
  constexpr bool is_output =
      ((Indices == At && !std::is_const_v<std::remove_reference_t<Arguments>>) || ...);
  if constexpr (is_output) {
    return std::is_invocable_v<
        const Function&,
        std::conditional_t<Indices == At, std::remove_reference_t<Arguments>, Arguments>...>;
  } else {
    return false;
  }
}

template <class Function, class... Arguments, std::size_t... Indices>
constexpr bool loses_an_output(std::index_sequence<Indices...> /*all*/) {
  // A template or an overload set may accept temporaries and still take a reference.
  if constexpr (requires { &Function::operator(); }) {
    return (
        loses_output<Indices, Function, Arguments...>(std::index_sequence_for<Arguments...>()) ||
        ...);
  } else {
    return false;
  }
}

/// `Leading` are the callable's arguments before those of the operands.
template <class Function, class... Leading, class... Uses>
constexpr void check_outputs(const zipped<Uses...>& /*operands*/) noexcept {
  static_assert(
      !loses_an_output<Function, Leading..., typename use_traits<Uses>::cursor::argument...>(
          std::index_sequence_for<Leading..., Uses...>()),
      "the callable must take each operand that it writes or updates as T&, not as a copy or "
      "const");
}

template <class Function, class... Leading, class... Uses>
constexpr void check_outputs(const zipped<gate, Uses...>& operands) noexcept {
  check_outputs<Function, Leading...>(static_cast<const zipped<Uses...>&>(operands));
}

}  // namespace sharded::detail
