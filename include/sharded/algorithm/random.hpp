#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/detail/core/scalar_argument.hpp>
#include <sharded/places/call.hpp>

#include <cstdint>
#include <limits>

// Precompiled random numbers. Element i depends only on the arguments and on its global index, as
// spec/random.md defines, so it is bitwise reproducible for any split, backend and number of
// processes.
namespace sharded {
namespace detail {

template <real_number T>
void uniform_reals(located<place_group> group, const raw_array& out, std::uint64_t seed, T low,
                   T high, blocking mode);

/// `low` is an element, and `greatest` the greatest of its type. Precompiled for the
/// `unsigned_of_size` types.
template <number T>
void uniform_integers(located<place_group> group, const raw_array& out, std::uint64_t seed,
                      long double low, long double high, long double greatest, blocking mode);

template <real_number T>
void normal_reals(located<place_group> group, const raw_array& out, std::uint64_t seed, T mean,
                  T stddev, blocking mode);

}  // namespace detail

/// Numbers spread evenly over `[low, high)`. For integers `high` may be one past the type's range.
template <writable_array Out>
  requires number<element_t<Out>>
void generate_uniform(located<place_group> group, Out&& out,
                      detail::given_number<std::uint64_t> seed,
                      detail::given_number<element_t<Out>> low,
                      detail::given_number<element_t<Out>> high, blocking mode = blocking::yes) {
  using type = element_t<Out>;
  const std::uint64_t key = seed.checked("generate_uniform", "the seed");
  const type least = low.checked("generate_uniform", "low");
  if constexpr (real_number<type>) {
    detail::uniform_reals(group, detail::internals::raw(out), key, least,
                          high.checked("generate_uniform", "high"), mode);
  } else {
    detail::uniform_integers<detail::wrapping_t<type>>(group, detail::internals::raw(out), key,
                                                       least, high.given(),
                                                       std::numeric_limits<type>::max(), mode);
  }
}

/// The same over `[0, 1)`.
template <writable_array Out>
  requires real_number<element_t<Out>>
void generate_uniform(located<place_group> group, Out&& out,
                      detail::given_number<std::uint64_t> seed, blocking mode = blocking::yes) {
  sharded::generate_uniform(group, out, seed, 0, 1, mode);
}

/// Normally distributed numbers, all finite.
template <writable_array Out>
  requires real_number<element_t<Out>>
void generate_normal(located<place_group> group, Out&& out,
                     detail::given_number<std::uint64_t> seed,
                     detail::given_number<element_t<Out>> mean,
                     detail::given_number<element_t<Out>> stddev, blocking mode = blocking::yes) {
  detail::normal_reals(
      group, detail::internals::raw(out), seed.checked("generate_normal", "the seed"),
      mean.checked("generate_normal", "mean"), stddev.checked("generate_normal", "stddev"), mode);
}

/// The same with a mean of 0 and a standard deviation of 1.
template <writable_array Out>
  requires real_number<element_t<Out>>
void generate_normal(located<place_group> group, Out&& out,
                     detail::given_number<std::uint64_t> seed, blocking mode = blocking::yes) {
  sharded::generate_normal(group, out, seed, 0, 1, mode);
}

}  // namespace sharded
