#pragma once

#include <sharded/array/device_scalar.hpp>
#include <sharded/array/sharded_array.hpp>
#include <sharded/core/numbers.hpp>

#include <string_view>
#include <type_traits>

namespace sharded {

namespace detail {

void copy_elements(located<place_group> group, const raw_array& in, const raw_array& out,
                   blocking mode);

template <real_number T>
void axpby_reals(located<place_group> group, std::string_view call, coefficient<T> alpha,
                 const sharded_array<T>& x, coefficient<T> beta, sharded_array<T>& y,
                 blocking mode);

}  // namespace detail

/// `out[i] = in[i]`, as an elementwise call. Precompiled, for every element type.
template <writable_array Out>
void copy(located<place_group> group, const sharded_array<element_t<Out>>& in, Out&& out,
          blocking mode = blocking::yes) {
  detail::copy_elements(group, detail::internals::raw(in), detail::internals::raw(out), mode);
}

/// `y[i] = alpha * x[i] + beta * y[i]`, with each step rounded. Precompiled. If beta is zero, the
/// old y is ignored, NaN too; it may be uninitialized unless beta is a `device_scalar`.
template <writable_array Y, real_number T = element_t<Y>>
void axpby(located<place_group> group, std::type_identity_t<coefficient<T>> alpha,
           const sharded_array<element_t<Y>>& x, std::type_identity_t<coefficient<T>> beta, Y&& y,
           blocking mode = blocking::yes) {
  detail::axpby_reals<T>(group, "axpby", alpha, x, beta, y, mode);
}

}  // namespace sharded
