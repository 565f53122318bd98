#pragma once

#include <sharded/algorithm/scan.hpp>
#include <sharded/kernels/difference.hpp>
#include <sharded/kernels/operators.hpp>

// The rules of scans on splits, overlap and blocking apply.
namespace sharded {
namespace detail {

void difference_elements(located<place_group> group, const raw_array& in, const raw_array& out,
                         const difference_kernels& kernels, blocking mode);

/// Precompiled for the `wrapping_t` types.
template <number T>
void difference_numbers(located<place_group> group, const raw_array& in, const raw_array& out,
                        blocking mode);

}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// `out[0] = in[0]`, and then `out[i] = op(in[i], in[i - 1])`.
template <writable_array Out, detail::binary_operator<Out> Operator>
void adjacent_difference(located<place_group> group, const sharded_array<element_t<Out>>& in,
                         Out&& out, const Operator& op, blocking mode = blocking::yes) {
  detail::difference_elements(group, detail::array_access::raw(in), detail::array_access::raw(out),
                              detail::make_difference_kernels<element_t<Out>>(op), mode);
}

/// The same with `in[i] - in[i - 1]`. Precompiled for numbers, of which integers wrap.
template <writable_array Out>
void adjacent_difference(located<place_group> group, const sharded_array<element_t<Out>>& in,
                         Out&& out, blocking mode = blocking::yes) {
  if constexpr (number<element_t<Out>>) {
    detail::difference_numbers<detail::wrapping_t<element_t<Out>>>(
        group, detail::array_access::raw(in), detail::array_access::raw(out), mode);
  } else {
    sharded::adjacent_difference(group, in, out, detail::operator_minus{}, mode);
  }
}

/// The same two, in place.
template <writable_array Array, detail::binary_operator<Array> Operator>
void adjacent_difference(located<place_group> group, Array&& array, const Operator& op,
                         blocking mode = blocking::yes) {
  sharded::adjacent_difference(group, array, array, op, mode);
}

template <writable_array Array>
void adjacent_difference(located<place_group> group, Array&& array, blocking mode = blocking::yes) {
  sharded::adjacent_difference(group, array, array, mode);
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
