#pragma once

#include <sharded/core/numbers.hpp>
#include <sharded/detail/algorithm/results.hpp>

// Precompiled sums. They add in a fixed tree, so they are bitwise reproducible for any split and
// backend. Integers wrap, and no elements give zero. The plain forms block; the `_into` forms only
// enqueue.
namespace sharded {
namespace detail {

/// Precompiled for the `wrapping_t` types.
template <number T>
void sum_numbers(const result_call& call, const raw_array& in);
template <number T>
void dot_numbers(const result_call& call, const raw_array& x, const raw_array& y);

template <real_number T>
void norm2_reals(const result_call& call, const sharded_array<T>& in);

}  // namespace detail

/// Returns the sum of the elements, or zero if there are none. Integers wrap. It is bitwise
/// reproducible across splits and backends. Blocks.
template <number T>
[[nodiscard]] T sum(located<place_group> group, const sharded_array<T>& in) {
  detail::host_result result(group, "sum", sizeof(T));
  detail::sum_numbers<detail::wrapping_t<T>>(result.call(), detail::internals::raw(in));
  return result.fetch<T>();
}

/// Enqueues `sum`, with the result in a `device_scalar`.
template <number T>
void sum_into(located<place_group> group, const sharded_array<T>& in, device_scalar<T>& result) {
  detail::sum_numbers<detail::wrapping_t<T>>(detail::into(group, "sum_into", result),
                                             detail::internals::raw(in));
}

/// The sum of the rounded products `x[i] * y[i]`. The arrays have equal lengths and any splits.
/// Blocks.
template <number T>
[[nodiscard]] T dot(located<place_group> group, const sharded_array<T>& x,
                    const sharded_array<T>& y) {
  detail::host_result result(group, "dot", sizeof(T));
  detail::dot_numbers<detail::wrapping_t<T>>(result.call(), detail::internals::raw(x),
                                             detail::internals::raw(y));
  return result.fetch<T>();
}

/// Enqueues `dot`, with the result in a `device_scalar`.
template <number T>
void dot_into(located<place_group> group, const sharded_array<T>& x, const sharded_array<T>& y,
              device_scalar<T>& result) {
  detail::dot_numbers<detail::wrapping_t<T>>(detail::into(group, "dot_into", result),
                                             detail::internals::raw(x), detail::internals::raw(y));
}

/// The 2-norm, over the whole range of `T`. It is bitwise equal to `sqrt(dot(in, in))` unless that
/// sum overflows or comes near underflow. Blocks.
template <real_number T>
[[nodiscard]] T norm2(located<place_group> group, const sharded_array<T>& in) {
  detail::host_result result(group, "norm2", sizeof(T));
  detail::norm2_reals(result.call(), in);
  return result.fetch<T>();
}

/// Enqueues `norm2`, with the result in a `device_scalar`.
template <real_number T>
void norm2_into(located<place_group> group, const sharded_array<T>& in, device_scalar<T>& result) {
  detail::norm2_reals(detail::into(group, "norm2_into", result), in);
}

}  // namespace sharded
