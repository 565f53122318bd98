#pragma once

#include <sharded/array/device_scalar.hpp>
#include <sharded/array/sharded_array.hpp>
#include <sharded/detail/algorithm/pieces.hpp>
#include <sharded/detail/kernels/cursors.hpp>
#include <sharded/places/accesses.hpp>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

namespace sharded {
namespace detail {

struct index_use {};
/// Comes first among the uses of a `zip` that has a stop flag.
struct gate {};

/// What `zip` needs to know about each kind of operand.
template <class Use>
struct use_traits;

template <access_mode Mode, class Held>
struct use_traits<container_use<Mode, Held>> {
  using value_type = element_t<Held>;
  static constexpr bool is_array =
      std::derived_from<std::remove_cvref_t<Held>, sharded_array<value_type>>;
  static constexpr bool is_written_scalar = !is_array && Mode != access_mode::read;
  static constexpr std::size_t operands = 1;
  using cursor = std::conditional_t<is_array || is_written_scalar, element_cursor<Mode, value_type>,
                                    broadcast_cursor<value_type>>;

  static void describe(const container_use<Mode, Held>& use, raw_operand*& next) noexcept {
    if constexpr (is_array) {
      *next++ = {&internals::raw(use.container), Mode, operand_role::elements};
    } else {
      *next++ = {&internals::raw(use.container), Mode, operand_role::broadcast};
    }
  }
  static cursor at(const piece& /*range*/, const region*& next) noexcept {
    return {(next++)->template as<value_type>()};
  }
};

template <>
struct use_traits<index_use> {
  static constexpr bool is_array = false;
  static constexpr bool is_written_scalar = false;
  static constexpr std::size_t operands = 0;
  using cursor = index_cursor;

  static void describe(index_use /*use*/, raw_operand*& /*next*/) noexcept {}
  static cursor at(const piece& range, const region*& /*next*/) noexcept { return {range.begin}; }
};

/// An array taken as elements of another type of the same size, so that one precompiled kernel
/// serves several types.
template <access_mode Mode, class T>
struct raw_use {
  const raw_array* array;
};

template <class T>
[[nodiscard]] raw_use<access_mode::read, T> reads_as(const raw_array& array) noexcept {
  return {&array};
}

template <class T>
[[nodiscard]] raw_use<access_mode::write, T> writes_as(const raw_array& array) noexcept {
  return {&array};
}

template <access_mode Mode, class T>
struct use_traits<raw_use<Mode, T>> : use_traits<container_use<Mode, sharded_array<T>&>> {
  static void describe(raw_use<Mode, T> use, raw_operand*& next) noexcept {
    *next++ = {use.array, Mode, operand_role::elements};
  }
};

template <class Use>
concept zip_operand = requires { use_traits<Use>::operands; };

/// What `zip` returns.
template <class... Uses>
struct zipped {
  using cursors_type = cursors<typename use_traits<Uses>::cursor...>;
  static constexpr bool is_gated = false;
  static constexpr bool has_index = (std::same_as<Uses, index_use> || ...);
  static constexpr bool has_array = (use_traits<Uses>::is_array || ...);
  static constexpr bool writes_scalar = (use_traits<Uses>::is_written_scalar || ...);
  static constexpr std::size_t operand_count = (use_traits<Uses>::operands + ...);

  std::tuple<Uses...> uses;

  /// How many indices there are, over all processes.
  [[nodiscard]] std::size_t size() const noexcept { return first_array(operands()).global_size(); }

  /// For `cut_into_pieces`.
  [[nodiscard]] std::array<raw_operand, operand_count> operands() const noexcept {
    std::array<raw_operand, operand_count> raw{};
    raw_operand* next = raw.data();
    std::apply([&next](const Uses&... use) { (use_traits<Uses>::describe(use, next), ...); }, uses);
    return raw;
  }

  [[nodiscard]] static cursors_type cursors_at(const piece& range) noexcept {
    const region* next = range.parts.data();
    return {{use_traits<Uses>::at(range, next)}...};
  }

  /// The same operands, for a call that does nothing if the flag is raised when its turn comes.
  /// `for_each`, `evaluate` and `transform_sums_then` take them.
  [[nodiscard]] zipped<gate, Uses...> unless(const stop_flag& flag) && {
    return {std::move(*this), &flag};
  }
  [[nodiscard]] zipped<gate, Uses...> unless(const stop_flag& flag) const& {
    return {*this, &flag};
  }
};

/// The flag is one more operand, the last, of which the callable sees nothing.
template <class... Uses>
struct zipped<gate, Uses...> : zipped<Uses...> {
  using open = zipped<Uses...>;
  using cursors_type = gated_cursors<typename open::cursors_type>;
  static constexpr bool is_gated = true;

  const stop_flag* flag;

  [[nodiscard]] std::array<raw_operand, open::operand_count + 1> operands() const noexcept {
    std::array<raw_operand, open::operand_count + 1> raw{};
    std::ranges::copy(open::operands(), raw.begin());
    raw.back() = {&internals::raw(*flag), access_mode::read, operand_role::broadcast};
    return raw;
  }

  [[nodiscard]] static cursors_type cursors_at(const piece& range) noexcept {
    return {open::cursors_at(range), range.parts.back().template as<bool>()};
  }

  /// A call has one flag.
  void unless(const stop_flag& second) const = delete;
};

template <class Function, class... Uses>
struct zip_result
    : std::invoke_result<const Function&, typename use_traits<Uses>::cursor::argument...> {};

template <class Function, class... Uses>
struct zip_result<Function, gate, Uses...> : zip_result<Function, Uses...> {};

/// Whether `Function` takes one argument for each operand.
template <class Function, class... Uses>
concept zip_function = requires { typename zip_result<Function, Uses...>::type; };

/// Operands for a callable that runs once for each index.
template <class... Uses>
concept elementwise_zip = zipped<Uses...>::has_array && !zipped<Uses...>::writes_scalar;

}  // namespace detail

/// An operand of `zip` that gives the callable the element's global index, as a `std::size_t`.
inline constexpr detail::index_use global_index{};

/// The operands of a fused call, in the order of its callable's arguments:
///
///     for_each(group, zip(updates(x), reads(p), reads(alpha)),
///              [] SHARDED_FN (double& xi, double pi, double a) { xi += a * pi; });
///
/// Each is `reads`, `writes` or `updates` of an array or a `device_scalar`, or is `global_index`.
/// The callable gets a reference to a copy, which is stored afterwards. It must take an output as
/// `T&`, and assign to all that it `writes`. The arrays have equal lengths and any splits.
/// `zip(…).unless(flag)` adds a `stop_flag`.
template <detail::zip_operand... Uses>
  requires(sizeof...(Uses) > 0)
[[nodiscard]] detail::zipped<Uses...> zip(Uses... uses) {
  return {std::tuple<Uses...>(std::move(uses)...)};
}

}  // namespace sharded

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
