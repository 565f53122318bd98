#pragma once

#include <sharded/core/numbers.hpp>
#include <sharded/detail/algorithm/reduction.hpp>
#include <sharded/detail/algorithm/results.hpp>
#include <sharded/detail/core/scalar_argument.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

// Counts and histograms. The plain forms block; the `_into` forms only enqueue.
namespace sharded {

/// The type in which the bounds of a histogram are usually given, though any numbers will do. For
/// integers it has 64 bits, so `[0, 256)` holds every byte.
template <number T>
using histogram_bound_t = std::conditional_t<
    real_number<T>, T,
    std::conditional_t<std::unsigned_integral<T> && sizeof(T) == 8, std::uint64_t, std::int64_t>>;

/// The most bins of one histogram.
inline constexpr std::size_t max_histogram_bins = std::size_t{1} << 28U;

namespace detail {

/// It has a body for each side, as `assign_result` has, since `==` may be the user's own.
template <class T>
struct equals_value {
  T value;
};

template <class T>
bool invoke_on_host(const equals_value<T>& wanted, const T& element) {
  return element == wanted.value;
}

#if defined(__CUDACC__)
template <class T>
__device__ bool invoke_on_device(const equals_value<T>& wanted, const T& element) {
  return device_call<operator_equal>{}(element, wanted.value);
}
#endif

/// With no value it counts none. Precompiled for the `wrapping_t` types.
template <number T>
void count_numbers(const result_call& call, const raw_array& in, std::optional<T> value);

template <number T>
using given_bound = given_number<histogram_bound_t<T>>;

/// Precompiled for the `fixed_width_t` types.
template <number T>
class even_histogram {
 public:
  const raw_array* samples;
  given_bound<T> lower;
  given_bound<T> upper;

  [[nodiscard]] std::vector<std::size_t> fetch(located<place_group> group, std::size_t bins) const;
  void into(located<place_group> group, const raw_array& counts) const;
};

inline namespace SHARDED_COMPILER_MODE {

template <class Add = add_numbers, zip_operand Input, class Predicate>
void count_matches(const result_call& call, const Input& in, const Predicate& predicate) {
  run_reduction<bool>(call, zip(in), predicate, std::size_t{0}, Add{},
                      store_result<std::size_t>{call.target<std::size_t>()});
}

template <class T>
void count_equal(const result_call& call, const sharded_array<T>& in,
                 const scalar_argument<T>& value) {
  if constexpr (built_in_element<T>) {
    using type = wrapping_t<std::conditional_t<number<T>, T, std::uint8_t>>;
    count_numbers<type>(
        call, internals::raw(in),
        value.is_exact() ? std::optional(static_cast<type>(value.value())) : std::nullopt);
  } else {
    count_matches(call, reads(in), equals_value<T>{value});
  }
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// Counts the elements that are `== value`: never a NaN, either zero for a zero, and none for a
/// number that their type does not hold exactly. Precompiled for the arithmetic types.
template <std::equality_comparable T>
[[nodiscard]] std::size_t count(located<place_group> group, const sharded_array<T>& in,
                                const detail::scalar_argument<T>& value) {
  detail::host_result result(group, "count", sizeof(std::size_t));
  detail::count_equal(result.call(), in, value);
  return result.fetch<std::size_t>();
}

/// Enqueues `count`, with the result in a `device_scalar`.
template <std::equality_comparable T>
void count_into(located<place_group> group, const sharded_array<T>& in,
                const detail::scalar_argument<T>& value, device_scalar<std::size_t>& result) {
  detail::count_equal(detail::into(group, "count_into", result), in, value);
}

/// Counts the elements for which `predicate` is true.
template <array_value T, std::predicate<const T&> Predicate>
[[nodiscard]] std::size_t count_if(located<place_group> group, const sharded_array<T>& in,
                                   const Predicate& predicate) {
  detail::host_result result(group, "count_if", sizeof(std::size_t));
  detail::count_matches(result.call(), reads(in), predicate);
  return result.fetch<std::size_t>();
}

/// Enqueues `count_if`, with the result in a `device_scalar`.
template <array_value T, std::predicate<const T&> Predicate>
void count_if_into(located<place_group> group, const sharded_array<T>& in,
                   const Predicate& predicate, device_scalar<std::size_t>& result) {
  detail::count_matches(detail::into(group, "count_if_into", result), reads(in), predicate);
}

}  // namespace SHARDED_COMPILER_MODE

/// How many samples fall in each of `bins` equal parts of `[lower, upper)`. NaN and samples outside
/// that range are ignored. Integers are binned exactly, between fractional bounds too.
/// Precompiled. Blocks.
///
/// Refuses no bins, and bounds that are not finite and ascending.
template <number T>
[[nodiscard]] std::vector<std::size_t> histogram_even(located<place_group> group,
                                                      const sharded_array<T>& samples,
                                                      detail::given_bound<T> lower,
                                                      detail::given_bound<T> upper,
                                                      detail::given_number<std::size_t> bins) {
  return detail::even_histogram<detail::fixed_width_t<T>>{&detail::internals::raw(samples), lower,
                                                          upper}
      .fetch(group, bins.checked("histogram_even", "the number of bins"));
}

/// Overwrites `counts`, which has an element for each bin and any split. Only enqueues.
template <number T, writable_array Counts>
  requires std::same_as<element_t<Counts>, std::size_t>
void histogram_even_into(located<place_group> group, const sharded_array<T>& samples,
                         detail::given_bound<T> lower, detail::given_bound<T> upper,
                         Counts&& counts) {
  detail::even_histogram<detail::fixed_width_t<T>>{&detail::internals::raw(samples), lower, upper}
      .into(group, detail::internals::raw(counts));
}

}  // namespace sharded
