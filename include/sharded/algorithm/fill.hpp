#pragma once

#include <sharded/algorithm/for_each.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/detail/core/scalar_argument.hpp>

#include <bit>
#include <cmath>
#include <concepts>
#include <string_view>

namespace sharded {
namespace detail {

template <class T>
struct constant {
  T value;
  SHARDED_FN T operator()() const { return value; }
};

// Precompiled for the `wrapping_t` types.
template <number T>
void fill_numbers(located<place_group> group, const raw_array& out, T value, blocking mode);
template <number T>
void sequence_numbers(located<place_group> group, std::string_view call, const raw_array& out,
                      T first, T step, blocking mode);

/// An integer step may be the difference of any two elements, so unsigned ones can count down.
template <number T>
[[nodiscard]] wrapping_t<T> checked_step(const given_number<T>& step) {
  using type = wrapping_t<T>;
  if constexpr (std::integral<T>) {
    if (const given_number<type> size = std::abs(step.given());
        !step.is_exact() && size.is_exact()) {
      return step.given() < 0 ? static_cast<type>(0U - size.value()) : size.value();
    }
  }
  return static_cast<type>(step.checked("sequence", "the step"));
}

}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// `out[i] = value`. Precompiled for the arithmetic types.
template <writable_array Out>
void fill(located<place_group> group, Out&& out,
          const detail::scalar_argument<element_t<Out>>& value, blocking mode = blocking::yes) {
  using type = element_t<Out>;
  const type element = detail::checked_scalar<type>(value, "fill", "the value");
  if constexpr (detail::built_in_element<type>) {
    detail::fill_numbers(group, detail::internals::raw(out),
                         std::bit_cast<detail::unsigned_of_size<sizeof(type)>>(element), mode);
  } else {
    detail::run_elementwise(group, "fill", zip(writes(out)),
                            detail::assign_result<detail::constant<type>>{{element}}, mode);
  }
}

}  // namespace SHARDED_COMPILER_MODE

/// `out[i] = first + step * i`, with each step rounded. Integers wrap. Precompiled.
template <writable_array Out>
  requires number<element_t<Out>>
void sequence(located<place_group> group, Out&& out, detail::given_number<element_t<Out>> first = 0,
              detail::given_number<element_t<Out>> step = 1, blocking mode = blocking::yes) {
  using type = detail::wrapping_t<element_t<Out>>;
  detail::sequence_numbers(group, "sequence", detail::internals::raw(out),
                           static_cast<type>(first.checked("sequence", "first")),
                           detail::checked_step(step), mode);
}

/// `sequence` with a step of 1.
template <writable_array Out>
  requires number<element_t<Out>>
void iota(located<place_group> group, Out&& out, detail::given_number<element_t<Out>> first = 0,
          blocking mode = blocking::yes) {
  using type = detail::wrapping_t<element_t<Out>>;
  detail::sequence_numbers(group, "iota", detail::internals::raw(out),
                           static_cast<type>(first.checked("iota", "first")), type{1}, mode);
}

}  // namespace sharded
