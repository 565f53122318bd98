#pragma once

#include <sharded/algorithm/for_each.hpp>

#include <concepts>
#include <cstddef>

// Each stores its callable's result, converted to the output's type. The rules of `for_each` apply.
namespace sharded {
namespace detail {

template <class Function, class Output, class... Inputs>
concept produces = requires(const Function& function, const Inputs&... inputs) {
  { function(inputs...) } -> std::convertible_to<Output>;
};

}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// `array[i] = function(array[i])`
template <writable_array Array, detail::produces<element_t<Array>, element_t<Array>> Function>
void transform(located<place_group> group, Array&& array, const Function& function,
               blocking mode = blocking::yes) {
  detail::run_elementwise(group, "transform", zip(writes(array), reads(array)),
                          detail::assign_result<Function>{function}, mode);
}

/// `out[i] = function(in[i])`
template <array_value T, writable_array Out, detail::produces<element_t<Out>, T> Function>
void transform(located<place_group> group, const sharded_array<T>& in, Out&& out,
               const Function& function, blocking mode = blocking::yes) {
  detail::run_elementwise(group, "transform", zip(writes(out), reads(in)),
                          detail::assign_result<Function>{function}, mode);
}

/// `out[i] = function(first[i], second[i])`
template <array_value T, array_value U, writable_array Out,
          detail::produces<element_t<Out>, T, U> Function>
void transform(located<place_group> group, const sharded_array<T>& first,
               const sharded_array<U>& second, Out&& out, const Function& function,
               blocking mode = blocking::yes) {
  detail::run_elementwise(group, "transform", zip(writes(out), reads(first), reads(second)),
                          detail::assign_result<Function>{function}, mode);
}

/// `out[i] = function(i)`, with i the global index.
template <writable_array Out, detail::produces<element_t<Out>, std::size_t> Function>
void tabulate(located<place_group> group, Out&& out, const Function& function,
              blocking mode = blocking::yes) {
  detail::run_elementwise(group, "tabulate", zip(writes(out), global_index),
                          detail::assign_result<Function>{function}, mode);
}

/// `out[i] = function()`, called once for each element.
template <writable_array Out, detail::produces<element_t<Out>> Function>
void generate(located<place_group> group, Out&& out, const Function& function,
              blocking mode = blocking::yes) {
  detail::run_elementwise(group, "generate", zip(writes(out)),
                          detail::assign_result<Function>{function}, mode);
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
