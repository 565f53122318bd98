#pragma once

#include <sharded/engine/ranges.hpp>
#include <sharded/engine/run_sorter.hpp>

#include <concepts>
#include <source_location>
#include <span>
#include <vector>

// A stable sample sort of the elements of all ranks, in place, so each rank keeps its size. It
// blocks, and cannot be captured. If an allocation fails, nothing is changed.
namespace sharded {
namespace detail {

/// `elements` has those of each member.
void sample_sort(const team& ranks, std::span<const key_run> elements, const run_sorter& sorter);

template <class Keys, class Sizes>
void sort_ranges(const team& ranks, const Keys& keys, const Sizes& sizes,
                 const sort_kernels& kernels) {
  constexpr element_type type = element_type::of<pointee_t<Keys>>();
  std::vector<key_run> elements;
  for (const region& memory : operands_of(ranks, "iterators", keys, sizes)) {
    elements.push_back({.size = memory.bytes / type.size, .keys = {memory}});
  }
  sample_sort(ranks, elements, {ranks.group(), ranks.site, type, 0, kernels});
}

}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// Sorts by `less`, which must be a strict weak order.
template <detail::communicator_range Comms, detail::environment_range Environments,
          detail::output_iterators Keys, detail::size_range Sizes,
          std::predicate<const detail::pointee_t<Keys>&, const detail::pointee_t<Keys>&> Less>
void sort(const Comms& communicators, const Environments& environments, const Keys& keys,
          const Sizes& sizes, const Less& less,
          std::source_location where = std::source_location::current()) {
  detail::sort_ranges(detail::make_team(communicators, environments, {"sort", where}), keys, sizes,
                      detail::make_comparison_kernels<detail::pointee_t<Keys>, void>(less));
}

/// Sorts in the default order of an array's `sort`. Precompiled for numbers.
template <detail::communicator_range Comms, detail::environment_range Environments,
          detail::output_iterators Keys, detail::size_range Sizes>
void sort(const Comms& communicators, const Environments& environments, const Keys& keys,
          const Sizes& sizes, std::source_location where = std::source_location::current()) {
  detail::sort_ranges(detail::make_team(communicators, environments, {"sort", where}), keys, sizes,
                      detail::make_default_kernels<detail::pointee_t<Keys>, void>());
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
