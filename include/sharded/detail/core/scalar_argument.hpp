#pragma once

#include <sharded/core/numbers.hpp>

#include <cmath>
#include <concepts>
#include <limits>
#include <string_view>
#include <type_traits>

// Parameters that take a value for elements of some type, and never narrow it in silence.
namespace sharded::detail {

static_assert(std::numeric_limits<long double>::digits >= 64, "long double must hold any number");

/// A built-in number, an unscoped enumeration, or a class that converts to one such type.
template <class T>
concept promotes_to_number = requires(const T& value) {
  requires std::numeric_limits<decltype(+value)>::is_specialized;
  requires !std::is_class_v<decltype(+value)>;
};

/// Of a type that is whole, its least and greatest value; of any other, those of its magnitudes.
struct number_limits {
  bool whole;
  long double least;
  long double greatest;
};

[[noreturn]] void refuse_number(std::string_view call, std::string_view name, long double value,
                                const number_limits& limits);

/// A number as the caller gave it, for a parameter of type `T`.
template <class T>
class given_number {
  using limits = std::numeric_limits<T>;

 public:
  given_number() = default;

  template <class Given>
    requires std::convertible_to<const Given&, T>
  given_number(const Given& value) {  // NOLINT(*-explicit-*)
    if constexpr (promotes_to_number<Given>) {
      take(+value);
    } else {
      const T converted = value;
      take(+converted);
    }
  }

  [[nodiscard]] long double given() const noexcept { return given_; }
  /// Whether `T` holds the number with no rounding.
  [[nodiscard]] bool is_exact() const noexcept {
    return fits_ && (limits::is_integer || static_cast<long double>(value_) == given_);
  }
  /// Zero unless it is exact or was only rounded.
  [[nodiscard]] T value() const noexcept { return value_; }

  /// Refuses a number that an integer type does not hold, and one that a floating-point type would
  /// round to infinity or to zero.
  [[nodiscard]] T checked(std::string_view call, std::string_view name) const {
    if (!fits_) {
      const T least = limits::is_integer ? limits::min() : limits::denorm_min();
      refuse_number(call, name, given_,
                    {.whole = limits::is_integer,
                     .least = static_cast<long double>(least),
                     .greatest = static_cast<long double>(limits::max())});
    }
    return value_;
  }

 private:
  template <class Number>
  void take(Number number) noexcept {
    given_ = static_cast<long double>(number);
    if constexpr (limits::is_integer) {
      fits_ = std::trunc(given_) == given_ && given_ >= static_cast<long double>(limits::min()) &&
              given_ <= static_cast<long double>(limits::max());
    } else {
      const auto rounded = static_cast<T>(number);
      fits_ = std::isinf(rounded) == std::isinf(given_) && (rounded == 0) == (given_ == 0);
    }
    value_ = fits_ ? static_cast<T>(number) : T{};
  }

  long double given_ = 0;
  T value_{};
  bool fits_ = true;
};

template <class T>
concept built_in_element = number<T> || std::same_as<T, bool>;

/// The type of a parameter that takes a value for elements of type `T`. It deduces nothing.
template <class T>
using scalar_argument = std::conditional_t<built_in_element<T>, given_number<T>, T>;

/// The argument as a `T`, or a refusal that names the call and the parameter.
template <class T>
[[nodiscard]] T checked_scalar(const scalar_argument<T>& argument,
                               [[maybe_unused]] std::string_view call,
                               [[maybe_unused]] std::string_view name) {
  if constexpr (built_in_element<T>) {
    return argument.checked(call, name);
  } else {
    return argument;
  }
}

}  // namespace sharded::detail
