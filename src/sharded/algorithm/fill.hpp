#pragma once

#include <sharded/algorithm/transform.hpp>
#include <sharded/core/numbers.hpp>

#include <bit>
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

}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// `out[i] = value`. Precompiled for the arithmetic types.
template <writable_array Out>
void fill(located<place_group> group, Out&& out, const element_t<Out>& value,
          blocking mode = blocking::yes) {
  using type = element_t<Out>;
  if constexpr (number<type> || std::same_as<type, bool>) {
    detail::fill_numbers(group, detail::array_access::raw(out),
                         std::bit_cast<detail::unsigned_of_size<sizeof(type)>>(value), mode);
  } else {
    detail::run_elementwise(group, "fill", zip(writes(out)),
                            detail::assign_result<detail::constant<type>>{{value}}, mode);
  }
}

}  // namespace SHARDED_COMPILER_MODE

/// `out[i] = first + step * i`, with each step rounded. Integers wrap. Precompiled.
template <writable_array Out>
  requires number<element_t<Out>>
void sequence(located<place_group> group, Out&& out, element_t<Out> first = 0,
              element_t<Out> step = 1, blocking mode = blocking::yes) {
  using type = detail::wrapping_t<element_t<Out>>;
  detail::sequence_numbers(group, "sequence", detail::array_access::raw(out),
                           static_cast<type>(first), static_cast<type>(step), mode);
}

/// `sequence` with a step of 1.
template <writable_array Out>
  requires number<element_t<Out>>
void iota(located<place_group> group, Out&& out, element_t<Out> first = 0,
          blocking mode = blocking::yes) {
  using type = detail::wrapping_t<element_t<Out>>;
  detail::sequence_numbers(group, "iota", detail::array_access::raw(out), static_cast<type>(first),
                           type{1}, mode);
}

}  // namespace sharded
