#pragma once

#include <sharded/algorithm/selection.hpp>
#include <sharded/detail/kernels/sort.hpp>

#include <cstdint>
#include <type_traits>

// Sorts are stable, so the result is the same for any split and any backend. They work in place
// on any array, keep the sizes of its shards, and block. If an allocation fails, nothing is
// changed.
namespace sharded {

/// How a sort combines the shards. It changes no result.
enum class sort_engine : std::uint8_t {
  automatic,       ///< `shared_address` if the shards are on one device, else `distributed`.
  shared_address,  ///< Each shard is sorted, and then each merges its part of all the others.
  distributed,     ///< A sample sort with a rank for each shard, which are sent their parts.
};

/// Options for `sort` and `sort_by_key`.
struct sort_options {
  sort_engine engine = sort_engine::automatic;
};

namespace detail {

struct sort_operands {
  const raw_array* keys;
  const raw_array* values;  ///< Null if there are none.
  sort_options options;
};

/// Whether values travel with their keys. Others are moved afterwards, by their old positions.
[[nodiscard]] constexpr bool is_payload(element_type values) noexcept {
  return values.size == values.alignment && (values.size == 4 || values.size == 8);
}

template <class Value>
using payload_t = std::conditional_t<is_payload(element_type::of<Value>()),
                                     unsigned_of_size<sizeof(Value)>, std::uint64_t>;

void sort_elements(located<place_group> group, const sort_operands& operands,
                   const sort_kernels& kernels);

}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// Sorts in place by `less`, which must be a strict weak order. The sort is stable. Blocks.
template <writable_array Keys, detail::pair_test<Keys> Less>
void sort(located<place_group> group, Keys&& keys, const Less& less,
          const sort_options& options = {}) {
  detail::sort_elements(group, {&detail::internals::raw(keys), nullptr, options},
                        detail::make_comparison_kernels<element_t<Keys>, void>(less));
}

/// Sorts by `<`. Precompiled for numbers. Floating-point keys follow IEEE 754's totalOrder and keep
/// their bits: -NaN, -inf, …, -0, +0, …, +inf, +NaN.
template <writable_array Keys>
void sort(located<place_group> group, Keys&& keys, const sort_options& options = {}) {
  detail::sort_elements(group, {&detail::internals::raw(keys), nullptr, options},
                        detail::make_default_kernels<element_t<Keys>, void>());
}

/// Sorts the keys, and moves each value as its key moves. The two have equal lengths and any
/// splits, and do not overlap.
template <writable_array Keys, writable_array Values, detail::pair_test<Keys> Less>
void sort_by_key(located<place_group> group, Keys&& keys, Values&& values, const Less& less,
                 const sort_options& options = {}) {
  detail::sort_elements(
      group, {&detail::internals::raw(keys), &detail::internals::raw(values), options},
      detail::make_comparison_kernels<element_t<Keys>, detail::payload_t<element_t<Values>>>(less));
}

/// The same in the default order. Precompiled for keys that are numbers, with values of any type.
template <writable_array Keys, writable_array Values>
void sort_by_key(located<place_group> group, Keys&& keys, Values&& values,
                 const sort_options& options = {}) {
  detail::sort_elements(
      group, {&detail::internals::raw(keys), &detail::internals::raw(values), options},
      detail::make_default_kernels<element_t<Keys>, detail::payload_t<element_t<Values>>>());
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
