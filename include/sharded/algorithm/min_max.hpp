#pragma once

#include <sharded/core/numbers.hpp>
#include <sharded/detail/algorithm/results.hpp>

#include <limits>

// Precompiled. Order does not matter: any NaN gives NaN, and -0 is less than +0. The plain forms
// block; the `_into` forms only enqueue.
namespace sharded {
namespace detail {

/// The element that is farthest from `start`, which is one end of its type's order and is the
/// result for no elements. Precompiled for the `wrapping_t` types.
template <number T>
void farthest_number(const result_call& call, const raw_array& in, T start);

template <number T>
void least_number(const result_call& call, const sharded_array<T>& in) {
  using limits = std::numeric_limits<T>;
  farthest_number(call, internals::raw(in),
                  static_cast<wrapping_t<T>>(real_number<T> ? limits::infinity() : limits::max()));
}

template <number T>
void greatest_number(const result_call& call, const sharded_array<T>& in) {
  using limits = std::numeric_limits<T>;
  if constexpr (real_number<T>) {
    farthest_number(call, internals::raw(in), -limits::infinity());
  } else {
    farthest_number(call, internals::raw(in), static_cast<wrapping_t<T>>(limits::min()));
  }
}

}  // namespace detail

/// The least element. With none it is infinity, or the greatest integer. Any NaN gives NaN. Blocks.
template <number T>
[[nodiscard]] T min(located<place_group> group, const sharded_array<T>& in) {
  detail::host_result result(group, "min", sizeof(T));
  detail::least_number(result.call(), in);
  return result.fetch<T>();
}

/// Enqueues `min`, with the result in a `device_scalar`.
template <number T>
void min_into(located<place_group> group, const sharded_array<T>& in, device_scalar<T>& result) {
  detail::least_number(detail::into(group, "min_into", result), in);
}

/// The greatest element. With none it is minus infinity, or the least integer. Any NaN gives NaN.
/// Blocks.
template <number T>
[[nodiscard]] T max(located<place_group> group, const sharded_array<T>& in) {
  detail::host_result result(group, "max", sizeof(T));
  detail::greatest_number(result.call(), in);
  return result.fetch<T>();
}

/// Enqueues `max`, with the result in a `device_scalar`.
template <number T>
void max_into(located<place_group> group, const sharded_array<T>& in, device_scalar<T>& result) {
  detail::greatest_number(detail::into(group, "max_into", result), in);
}

}  // namespace sharded
