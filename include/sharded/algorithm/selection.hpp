#pragma once

#include <sharded/algorithm/for_each.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/detail/kernels/operators.hpp>
#include <sharded/detail/kernels/select.hpp>

#include <cstddef>
#include <string_view>

// Each call blocks and returns the new size. The elements that are kept stay in order and in their
// shards, which shrink and keep their memory; `repartition` evens them out. An array whose shards
// cannot change size, a slice or a contiguous one, is refused.
namespace sharded {
namespace detail {

/// The most elements for one kernel. Near 2^31, the indices of CUB 3.0 overflow on its last tile.
inline constexpr std::size_t longest_selection = std::size_t{1} << 30U;

std::size_t select_in_place(located<place_group> group, std::string_view call, raw_array& array,
                            const erased_select& kernel, std::size_t longest = longest_selection);
std::size_t select_into(located<place_group> group, const raw_array& in, raw_array& out,
                        const erased_select& kernel);
std::size_t unique_elements(located<place_group> group, raw_array& array,
                            const erased_select& kernel, std::size_t longest = longest_selection);

/// Precompiled for the `wrapping_t` types.
template <number T>
std::size_t unique_numbers(located<place_group> group, raw_array& array);

template <class Predicate, class Array>
concept element_test = produces<Predicate, bool, element_t<Array>>;

template <class Predicate, class Array>
concept pair_test = produces<Predicate, bool, element_t<Array>, element_t<Array>>;

inline namespace SHARDED_COMPILER_MODE {

template <class T, class Predicate>
std::size_t compact(located<place_group> group, std::string_view call, sharded_array<T>& array,
                    const Predicate& predicate, select_rule rule) {
  return select_in_place(group, call, internals::raw(array),
                         erase_select<T, select_target::in_place>(predicate, rule));
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// Keeps the elements for which `predicate` holds, in order, and returns the new size. Blocks.
/// Refuses a slice or a contiguous array, whose shards cannot shrink.
template <writable_array Array, detail::element_test<Array> Predicate>
std::size_t filter(located<place_group> group, Array&& array, const Predicate& predicate) {
  return detail::compact(group, "filter", array, predicate, detail::select_rule::keep_matches);
}

/// Like `filter`, but drops the elements for which `predicate` holds.
template <writable_array Array, detail::element_test<Array> Predicate>
std::size_t remove_if(located<place_group> group, Array&& array, const Predicate& predicate) {
  return detail::compact(group, "remove_if", array, predicate, detail::select_rule::drop_matches);
}

/// Assigns to `out` a new array, on the streams of `in`, of the elements for which `predicate`
/// holds. `in` may be any array, and is left alone. `out` may be default-constructed, is refused if
/// it was adopted, and is unchanged if the call throws.
template <writable_array Out, detail::element_test<Out> Predicate>
std::size_t copy_if(located<place_group> group, const sharded_array<element_t<Out>>& in, Out&& out,
                    const Predicate& predicate) {
  return detail::select_into(group, detail::internals::raw(in), detail::internals::raw(out),
                             detail::erase_select<element_t<Out>, detail::select_target::elsewhere>(
                                 predicate, detail::select_rule::keep_matches));
}

/// Drops each element i for which `equal(array[i - 1], array[i])` held before the call, across
/// shard borders too.
template <writable_array Array, detail::pair_test<Array> Equal>
std::size_t unique(located<place_group> group, Array&& array, const Equal& equal) {
  return detail::unique_elements(group, detail::internals::raw(array),
                                 detail::erase_unique<element_t<Array>>(equal));
}

/// The same with `==`, by which a NaN equals nothing and the two zeros are equal. Precompiled for
/// numbers.
template <writable_array Array>
std::size_t unique(located<place_group> group, Array&& array) {
  if constexpr (number<element_t<Array>>) {
    return detail::unique_numbers<detail::wrapping_t<element_t<Array>>>(
        group, detail::internals::raw(array));
  } else {
    return sharded::unique(group, array, detail::operator_equal{});
  }
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
