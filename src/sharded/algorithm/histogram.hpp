#pragma once

#include <sharded/algorithm/results.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/core/scalar_argument.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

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

template <number T>
using given_bound = given_number<histogram_bound_t<T>>;

/// Precompiled for the `fixed_width_t` types.
template <number T>
struct even_histogram {
  const raw_array* samples;
  given_bound<T> lower;
  given_bound<T> upper;

  [[nodiscard]] std::vector<std::size_t> fetch(located<place_group> group, std::size_t bins) const;
  void into(located<place_group> group, const raw_array& counts) const;
};

}  // namespace detail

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
  return detail::even_histogram<detail::fixed_width_t<T>>{&detail::array_access::raw(samples),
                                                          lower, upper}
      .fetch(group, bins.checked("histogram_even", "the number of bins"));
}

/// Overwrites `counts`, which has an element for each bin and any split. Only enqueues.
template <number T, writable_array Counts>
  requires std::same_as<element_t<Counts>, std::size_t>
void histogram_even_into(located<place_group> group, const sharded_array<T>& samples,
                         detail::given_bound<T> lower, detail::given_bound<T> upper,
                         Counts&& counts) {
  detail::even_histogram<detail::fixed_width_t<T>>{&detail::array_access::raw(samples), lower,
                                                   upper}
      .into(group, detail::array_access::raw(counts));
}

}  // namespace sharded
