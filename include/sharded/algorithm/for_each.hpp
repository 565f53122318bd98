#pragma once

#include <sharded/algorithm/zip.hpp>
#include <sharded/detail/kernels/elementwise.hpp>
#include <sharded/places/call.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <string_view>

// Elementwise calls. Callables are copied, are called through a const reference, and run in no
// particular order. An output may be the very same elements as an input; any other overlap is
// refused. `transform`, `tabulate` and `generate` convert each result to the output's type.
namespace sharded {
namespace detail {
inline namespace SHARDED_COMPILER_MODE {

/// The one launcher behind every elementwise call.
template <class... Uses, class Function>
void run_elementwise(located<place_group> group, std::string_view call,
                     const zipped<Uses...>& operands, const Function& function, blocking mode) {
  using kernel = elementwise_kernel<typename zipped<Uses...>::cursors_type, Function>;
  const auto raw = operands.operands();
  batch work(internals::state(*group), {.label = call, .where = group.where()});
  for (const piece& range : cut_into_pieces(*group, raw, call, call_scope::all_processes)) {
    range.add_to(work, raw,
                 make_entries(kernel{range.size, zipped<Uses...>::cursors_at(range), function},
                              work.wants()));
  }
  work.run(mode);
}

}  // namespace SHARDED_COMPILER_MODE

/// Calls `visit(shard)` for each shard that has elements, ordered as an update of the array.
void visit_shards(located<place_group> group, const raw_array& array,
                  const std::function<void(std::size_t)>& visit, blocking mode);

template <class Function, class Output, class... Inputs>
concept produces = requires(const Function& function, const Inputs&... inputs) {
  { function(inputs...) } -> std::convertible_to<Output>;
};

}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// The fused form: calls `function` for each index, with an argument for each operand of `zip`.
/// Scalars can only be read.
template <class... Uses, detail::zip_function<Uses...> Function>
  requires detail::elementwise_zip<Uses...>
void for_each(located<place_group> group, const detail::zipped<Uses...>& operands,
              const Function& function, blocking mode = blocking::yes) {
  detail::check_outputs<Function>(operands);
  detail::run_elementwise(group, "for_each", operands, function, mode);
}

/// Calls `function(element)` or `function(element, global_index)`, which may change the element.
template <writable_array Array, class Function>
  requires std::invocable<const Function&, element_t<Array>&> ||
           std::invocable<const Function&, element_t<Array>&, std::size_t>
void for_each(located<place_group> group, Array&& array, const Function& function,
              blocking mode = blocking::yes) {
  if constexpr (std::invocable<const Function&, element_t<Array>&>) {
    detail::run_elementwise(group, "for_each", zip(updates(array)), function, mode);
  } else {
    detail::run_elementwise(group, "for_each", zip(updates(array), global_index), function, mode);
  }
}

/// Calls `function` once, on one place, over a `zip` of scalars. Only enqueues.
///
///     evaluate(group, zip(writes(alpha), reads(rho), reads(d)),
///              [] SHARDED_FN (double& a, double r, double dd) { a = r / dd; });
template <class... Uses, detail::zip_function<Uses...> Function>
  requires(!detail::zipped<Uses...>::has_array && !detail::zipped<Uses...>::has_index)
void evaluate(located<place_group> group, const detail::zipped<Uses...>& scalars,
              const Function& function) {
  detail::check_outputs<Function>(scalars);
  detail::run_elementwise(group, "evaluate", scalars, function, blocking::no);
}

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

/// Calls `visit(array_shard)` on the host, at once, for each shard that has elements and with that
/// shard's place active. What it enqueues on the shard's stream is ordered as a call on the array.
template <writable_array Array, std::invocable<array_shard<element_t<Array>>> Visitor>
void for_each_shard(located<place_group> group, Array&& array, Visitor visit,
                    blocking mode = blocking::yes) {
  detail::visit_shards(
      group, detail::internals::raw(array).local(), [&](std::size_t i) { visit(array.shard(i)); },
      mode);
}

}  // namespace sharded
