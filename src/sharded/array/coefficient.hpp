#pragma once

#include <sharded/array/device_scalar.hpp>
#include <sharded/core/config.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/core/scalar_argument.hpp>

#include <concepts>

namespace sharded {

namespace detail {
struct coefficient_access;
}  // namespace detail

/// A parameter that takes a number, or a `device_scalar` that is read when the work runs.
template <real_number T>
class coefficient {
 public:
  // NOLINTBEGIN(*-explicit-*)
  coefficient(T value) noexcept : value_(value) {}
  /// Refuses a number that would be rounded to infinity or to zero.
  template <std::floating_point Wider>
    requires(sizeof(Wider) > sizeof(T))
  coefficient(Wider value)
      : value_(detail::given_number<T>(value).checked("coefficient", "alpha or beta")) {}
  coefficient(const device_scalar<T>& scalar) noexcept : scalar_(&scalar) {}
  // NOLINTEND(*-explicit-*)

 private:
  friend struct detail::coefficient_access;
  T value_ = 0;
  const device_scalar<T>* scalar_ = nullptr;
};

namespace detail {

/// A coefficient as a kernel takes it, so that one kernel serves numbers and scalars.
template <real_number T>
struct coefficient_view {
  const T* scalar;
  T number;

  [[nodiscard]] SHARDED_FN T get() const noexcept { return scalar != nullptr ? *scalar : number; }
  /// Whether the host knows it to be zero.
  [[nodiscard]] bool is_zero() const noexcept { return scalar == nullptr && number == 0; }
};

struct coefficient_access {
  /// Null for a number.
  template <real_number T>
  [[nodiscard]] static const raw_array* scalar(const coefficient<T>& of) noexcept {
    return of.scalar_ != nullptr ? &scalar_access::raw(*of.scalar_) : nullptr;
  }
  template <real_number T>
  [[nodiscard]] static coefficient_view<T> view(const coefficient<T>& of) {
    return {.scalar = of.scalar_ != nullptr ? of.scalar_->data() : nullptr, .number = of.value_};
  }
};

}  // namespace detail
}  // namespace sharded
