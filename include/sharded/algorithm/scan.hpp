#pragma once

#include <sharded/algorithm/for_each.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/detail/core/scalar_argument.hpp>
#include <sharded/detail/kernels/difference.hpp>
#include <sharded/detail/kernels/number_reader.hpp>
#include <sharded/detail/kernels/operators.hpp>
#include <sharded/detail/kernels/scan.hpp>

#include <concepts>
#include <limits>
#include <string_view>
#include <type_traits>

// Scans and adjacent differences. A scan's operator is associative, and need neither commute nor
// have an identity. Elements are combined in an order that depends only on their global indices, so
// the bits of a floating-point scan are the same for any split and any backend.
//
// `in` and `out` have equal lengths and any splits. They may be the very same elements; any other
// overlap is refused. With `blocking::no` a call only enqueues, and a repeated one allocates
// nothing. A scan's output may be a wider number than its input: each element is converted first.
namespace sharded {
namespace detail {

/// Whether each value of `In` is one of `Out`.
template <class In, class Out>
concept exact_in = std::numeric_limits<In>::digits <= std::numeric_limits<Out>::digits &&
                   (std::is_signed_v<Out> || !std::is_signed_v<In>) &&
                   (std::floating_point<Out> || std::integral<In>);

/// A scan may read `In` and write `Out`. Any integer goes into a larger one, so that `int` counts
/// can give `std::size_t` offsets.
template <class In, class Out>
concept widens_to =
    std::same_as<In, Out> ||
    (built_in_element<In> && number<Out> &&
     (exact_in<In, Out> || (std::integral<In> && std::integral<Out> && sizeof(In) < sizeof(Out))));

/// The kernels that read a scan's input, and those that read the totals of its tiles.
struct scan_passes {
  scan_kernels over_input;
  scan_kernels over_totals;
};

void scan_elements(located<place_group> group, std::string_view call, const raw_array& in,
                   const raw_array& out, scan_kind kind, const scan_passes& passes, blocking mode);

inline namespace SHARDED_COMPILER_MODE {

template <class In, class T, class Operator>
void scan_with(located<place_group> group, scan_kind kind, const sharded_array<In>& in,
               const sharded_array<T>& out, const Operator& op, const std::type_identity_t<T>* init,
               blocking mode) {
  scan_elements(group, kind == scan_kind::inclusive ? "inclusive_scan" : "exclusive_scan",
                internals::raw(in), internals::raw(out), kind,
                {make_scan_kernels(op, init, pointer_to<In>()), make_scan_kernels(op, init)}, mode);
}

}  // namespace SHARDED_COMPILER_MODE

/// Exclusive if there is an `init`. Precompiled for the `wrapping_t` types of the output.
template <number T>
void scan_numbers(located<place_group> group, const raw_array& in, number_kind kind,
                  const raw_array& out, const T* init, blocking mode);

void difference_elements(located<place_group> group, const raw_array& in, const raw_array& out,
                         const difference_kernels& kernels, blocking mode);

/// Precompiled for the `wrapping_t` types.
template <number T>
void difference_numbers(located<place_group> group, const raw_array& in, const raw_array& out,
                        blocking mode);

template <class Operator, class Array>
concept binary_operator = produces<Operator, element_t<Array>, element_t<Array>, element_t<Array>>;

}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// `out[i] = in[0] op … op in[i]`
template <writable_array Out, detail::widens_to<element_t<Out>> In,
          detail::binary_operator<Out> Operator>
void inclusive_scan(located<place_group> group, const sharded_array<In>& in, Out&& out,
                    const Operator& op, blocking mode = blocking::yes) {
  detail::scan_with(group, detail::scan_kind::inclusive, in, out, op, nullptr, mode);
}

/// `out[i] = init op in[0] op … op in[i]`
template <writable_array Out, detail::widens_to<element_t<Out>> In,
          detail::binary_operator<Out> Operator>
void inclusive_scan(located<place_group> group, const sharded_array<In>& in, Out&& out,
                    const Operator& op, const detail::scalar_argument<element_t<Out>>& init,
                    blocking mode = blocking::yes) {
  const auto first = detail::checked_scalar<element_t<Out>>(init, "inclusive_scan", "init");
  detail::scan_with(group, detail::scan_kind::inclusive, in, out, op, &first, mode);
}

/// `out[i] = init op in[0] op … op in[i - 1]`
template <writable_array Out, detail::widens_to<element_t<Out>> In,
          detail::binary_operator<Out> Operator>
void exclusive_scan(located<place_group> group, const sharded_array<In>& in, Out&& out,
                    const detail::scalar_argument<element_t<Out>>& init, const Operator& op,
                    blocking mode = blocking::yes) {
  const auto first = detail::checked_scalar<element_t<Out>>(init, "exclusive_scan", "init");
  detail::scan_with(group, detail::scan_kind::exclusive, in, out, op, &first, mode);
}

/// `inclusive_scan` in place.
template <writable_array Array, detail::binary_operator<Array> Operator>
void inclusive_scan(located<place_group> group, Array&& array, const Operator& op,
                    blocking mode = blocking::yes) {
  sharded::inclusive_scan(group, array, array, op, mode);
}

/// `inclusive_scan` in place, with an initial value.
template <writable_array Array, detail::binary_operator<Array> Operator>
void inclusive_scan(located<place_group> group, Array&& array, const Operator& op,
                    const detail::scalar_argument<element_t<Array>>& init,
                    blocking mode = blocking::yes) {
  sharded::inclusive_scan(group, array, array, op, init, mode);
}

/// `exclusive_scan` in place.
template <writable_array Array, detail::binary_operator<Array> Operator>
void exclusive_scan(located<place_group> group, Array&& array,
                    const detail::scalar_argument<element_t<Array>>& init, const Operator& op,
                    blocking mode = blocking::yes) {
  sharded::exclusive_scan(group, array, array, init, op, mode);
}

/// `out[0] = in[0]`, and then `out[i] = op(in[i], in[i - 1])`.
template <writable_array Out, detail::binary_operator<Out> Operator>
void adjacent_difference(located<place_group> group, const sharded_array<element_t<Out>>& in,
                         Out&& out, const Operator& op, blocking mode = blocking::yes) {
  detail::difference_elements(group, detail::internals::raw(in), detail::internals::raw(out),
                              detail::make_difference_kernels<element_t<Out>>(op), mode);
}

/// The same with `in[i] - in[i - 1]`. Precompiled for numbers, of which integers wrap.
template <writable_array Out>
void adjacent_difference(located<place_group> group, const sharded_array<element_t<Out>>& in,
                         Out&& out, blocking mode = blocking::yes) {
  if constexpr (number<element_t<Out>>) {
    detail::difference_numbers<detail::wrapping_t<element_t<Out>>>(
        group, detail::internals::raw(in), detail::internals::raw(out), mode);
  } else {
    sharded::adjacent_difference(group, in, out, detail::operator_minus{}, mode);
  }
}

/// `adjacent_difference` in place, with an operator.
template <writable_array Array, detail::binary_operator<Array> Operator>
void adjacent_difference(located<place_group> group, Array&& array, const Operator& op,
                         blocking mode = blocking::yes) {
  sharded::adjacent_difference(group, array, array, op, mode);
}

/// `adjacent_difference` in place.
template <writable_array Array>
void adjacent_difference(located<place_group> group, Array&& array, blocking mode = blocking::yes) {
  sharded::adjacent_difference(group, array, array, mode);
}

}  // namespace SHARDED_COMPILER_MODE

/// `out[i] = in[0] + … + in[i]`. Integers wrap. Precompiled.
template <writable_array Out, detail::widens_to<element_t<Out>> In>
  requires number<element_t<Out>>
void inclusive_sum(located<place_group> group, const sharded_array<In>& in, Out&& out,
                   blocking mode = blocking::yes) {
  detail::scan_numbers<detail::wrapping_t<element_t<Out>>>(
      group, detail::internals::raw(in), detail::kind_of<In>, detail::internals::raw(out), nullptr,
      mode);
}

/// `out[i] = init + in[0] + … + in[i - 1]`. Integers wrap. Precompiled.
template <writable_array Out, detail::widens_to<element_t<Out>> In>
  requires number<element_t<Out>>
void exclusive_sum(located<place_group> group, const sharded_array<In>& in, Out&& out,
                   detail::given_number<element_t<Out>> init = 0, blocking mode = blocking::yes) {
  const auto first =
      static_cast<detail::wrapping_t<element_t<Out>>>(init.checked("exclusive_sum", "init"));
  detail::scan_numbers(group, detail::internals::raw(in), detail::kind_of<In>,
                       detail::internals::raw(out), &first, mode);
}

/// `inclusive_sum` in place.
template <writable_array Array>
  requires number<element_t<Array>>
void inclusive_sum(located<place_group> group, Array&& array, blocking mode = blocking::yes) {
  sharded::inclusive_sum(group, array, array, mode);
}

/// `exclusive_sum` in place.
template <writable_array Array>
  requires number<element_t<Array>>
void exclusive_sum(located<place_group> group, Array&& array,
                   detail::given_number<element_t<Array>> init = 0, blocking mode = blocking::yes) {
  sharded::exclusive_sum(group, array, array, init, mode);
}

}  // namespace sharded
