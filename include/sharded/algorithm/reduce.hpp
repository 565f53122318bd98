#pragma once

#include <sharded/algorithm/zip.hpp>
#include <sharded/detail/algorithm/reduction.hpp>
#include <sharded/detail/core/scalar_argument.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <tuple>
#include <type_traits>

// Reductions that take callables. Each joins its terms in the tree of spec/reductions.md, so `op`
// must be associative but need not commute, and no split changes the order. The plain forms block.
// The `_into` forms only enqueue, and their result may be a scalar that the call also reads.
namespace sharded {
namespace detail {

template <class Op, class T>
concept reduction_operator = array_value<T> && requires(const Op& op, const T& value) {
  { op(value, value) } -> std::convertible_to<T>;
};

template <class Function, class... Inputs>
using term_t = std::remove_cvref_t<std::invoke_result_t<const Function&, const Inputs&...>>;

template <class Function, class... Uses>
using zip_term_t = std::remove_cvref_t<typename zip_result<Function, Uses...>::type>;

/// Their common type, unless that would take the sign from the terms.
template <class Term, class Init>
struct common_number {
  using common = std::common_type_t<Term, Init>;
  using type = std::conditional_t<std::is_signed_v<Term> && std::is_unsigned_v<common>,
                                  std::int64_t, common>;
};

/// The type of a reduction: wide enough for both, if the terms and the initial value are
/// arithmetic.
template <class Term, class Init>
using reduced_t =
    typename std::conditional_t<std::is_arithmetic_v<Term> && std::is_arithmetic_v<Init>,
                                common_number<Term, Init>, std::type_identity<Term>>::type;

/// A reduction into an integer would cut the fraction off each term.
template <class Term, class Result>
concept reducible_into =
    std::convertible_to<Term, Result> && !(std::floating_point<Term> && std::integral<Result>);

template <class... Uses>
concept reducible_zip = elementwise_zip<Uses...> && !zipped<Uses...>::is_gated;

template <class Terms>
concept number_array =
    number<typename Terms::value_type> &&
    std::same_as<Terms, std::array<typename Terms::value_type, std::tuple_size<Terms>::value>> &&
    (std::tuple_size<Terms>::value > 0);

inline namespace SHARDED_COMPILER_MODE {

template <class T, class... Uses, class Op, class Function>
void reduce_terms(const result_call& call, const zipped<Uses...>& operands,
                  const scalar_argument<T>& given, const Op& op, const Function& function) {
  check_outputs<Function>(operands);
  const T init = checked_scalar<T>(given, call.from.label, "init");
  const store_result<T> store{call.target<T>()};
  if constexpr (number<T> && standard_operator<Op, std::plus, T>) {
    run_reduction<T>(call, operands, function, init, add_numbers{}, store);
  } else {
    run_reduction<T>(call, operands, function, init, op, store);
  }
}

template <class T, class... Uses, class Init, class Op, class Function>
[[nodiscard]] T fetch_reduced(located<place_group> group, std::string_view name,
                              const zipped<Uses...>& operands, const Init& init, const Op& op,
                              const Function& function) {
  host_result result(group, name, sizeof(T));
  reduce_terms<T>(result.call(), operands, static_cast<scalar_argument<T>>(init), op, function);
  return result.fetch<T>();
}

template <class... Uses, class Function, class Store>
void run_sums(const result_call& call, const zipped<Uses...>& operands, const Function& function,
              const Store& store) {
  check_outputs<Function>(operands);
  using terms = zip_term_t<Function, Uses...>;
  terms init{};
  init.fill(start_of_sum<typename terms::value_type>(operands.size()));
  run_reduction<terms>(call, operands, function, init, add_numbers{}, store);
}

template <class... Uses, class Function>
void sum_terms(const result_call& call, const zipped<Uses...>& operands, const Function& function) {
  using terms = zip_term_t<Function, Uses...>;
  using type = typename terms::value_type;
  store_results<type, std::tuple_size_v<terms>> store{};
  for (std::size_t k = 0; k < store.targets.size(); ++k) {
    store.targets[k] = call.target<type>(k);
  }
  run_sums(call, operands, function, store);
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// `op(init, in[0] op in[1] op …)`, or `init` if there are no elements. `op` must be associative.
/// Blocks. It is computed in the common type of the elements and `init` if both are arithmetic, and
/// else in the elements' type. Signed elements with an unsigned `init` give `std::int64_t`. An
/// `_into` form computes in the type of its result, which cannot be an integer for floating-point
/// terms.
template <array_value In, class Op, class Term = In, std::convertible_to<Term> Init = Term,
          class T = detail::reduced_t<Term, Init>>
  requires detail::reduction_operator<Op, T>
[[nodiscard]] T reduce(located<place_group> group, const sharded_array<In>& in, const Init& init,
                       const Op& op) {
  return detail::fetch_reduced<T>(group, "reduce", zip(reads(in)), init, op,
                                  detail::pass_through{});
}

/// Enqueues `reduce`, with the result in a `device_scalar`.
template <array_value In, class Op, array_value T>
  requires detail::reduction_operator<Op, T> && detail::reducible_into<In, T>
void reduce_into(located<place_group> group, const sharded_array<In>& in,
                 const detail::scalar_argument<T>& init, const Op& op, device_scalar<T>& result) {
  detail::reduce_terms<T>(detail::into(group, "reduce_into", result), zip(reads(in)), init, op,
                          detail::pass_through{});
}

/// `reduce` over `function(in[i])`.
template <array_value In, class Op, class Function, class Term = detail::term_t<Function, In>,
          std::convertible_to<Term> Init = Term, class T = detail::reduced_t<Term, Init>>
  requires detail::reduction_operator<Op, T>
[[nodiscard]] T transform_reduce(located<place_group> group, const sharded_array<In>& in,
                                 const Init& init, const Op& op, const Function& function) {
  return detail::fetch_reduced<T>(group, "transform_reduce", zip(reads(in)), init, op, function);
}

/// Enqueues `transform_reduce`, with the result in a `device_scalar`.
template <array_value In, class Op, class Function, array_value T>
  requires detail::reduction_operator<Op, T> &&
           detail::reducible_into<detail::term_t<Function, In>, T>
void transform_reduce_into(located<place_group> group, const sharded_array<In>& in,
                           const detail::scalar_argument<T>& init, const Op& op,
                           const Function& function, device_scalar<T>& result) {
  detail::reduce_terms<T>(detail::into(group, "transform_reduce_into", result), zip(reads(in)),
                          init, op, function);
}

/// The same over `function(first[i], second[i])`.
template <array_value First, array_value Second, class Op, class Function,
          class Term = detail::term_t<Function, First, Second>,
          std::convertible_to<Term> Init = Term, class T = detail::reduced_t<Term, Init>>
  requires detail::reduction_operator<Op, T>
[[nodiscard]] T transform_reduce(located<place_group> group, const sharded_array<First>& first,
                                 const sharded_array<Second>& second, const Init& init,
                                 const Op& op, const Function& function) {
  return detail::fetch_reduced<T>(group, "transform_reduce", zip(reads(first), reads(second)), init,
                                  op, function);
}

/// Enqueues `transform_reduce`, with the result in a `device_scalar`.
template <array_value First, array_value Second, class Op, class Function, array_value T>
  requires detail::reduction_operator<Op, T> &&
           detail::reducible_into<detail::term_t<Function, First, Second>, T>
void transform_reduce_into(located<place_group> group, const sharded_array<First>& first,
                           const sharded_array<Second>& second,
                           const detail::scalar_argument<T>& init, const Op& op,
                           const Function& function, device_scalar<T>& result) {
  detail::reduce_terms<T>(detail::into(group, "transform_reduce_into", result),
                          zip(reads(first), reads(second)), init, op, function);
}

/// The same over a `zip`. The function is called once for each index and may write or update
/// arrays, under the rules of `for_each`.
template <class... Uses, class Op, class Function,
          class Term = detail::zip_term_t<Function, Uses...>, std::convertible_to<Term> Init = Term,
          class T = detail::reduced_t<Term, Init>>
  requires detail::reducible_zip<Uses...> && detail::reduction_operator<Op, T>
[[nodiscard]] T transform_reduce(located<place_group> group,
                                 const detail::zipped<Uses...>& operands, const Init& init,
                                 const Op& op, const Function& function) {
  return detail::fetch_reduced<T>(group, "transform_reduce", operands, init, op, function);
}

/// Enqueues `transform_reduce`, with the result in a `device_scalar`.
template <class... Uses, class Op, class Function, array_value T>
  requires detail::reducible_zip<Uses...> && detail::reduction_operator<Op, T> &&
           detail::reducible_into<detail::zip_term_t<Function, Uses...>, T>
void transform_reduce_into(located<place_group> group, const detail::zipped<Uses...>& operands,
                           const detail::scalar_argument<T>& init, const Op& op,
                           const Function& function, device_scalar<T>& result) {
  detail::reduce_terms<T>(detail::into(group, "transform_reduce_into", result), operands, init, op,
                          function);
}

/// Several sums in one pass over a `zip`. The function returns a `std::array` of numbers, a term
/// for each sum. Each is bitwise equal to `sum` of its terms.
template <class... Uses, class Function,
          detail::number_array Sums = detail::zip_term_t<Function, Uses...>>
  requires detail::reducible_zip<Uses...>
[[nodiscard]] Sums transform_sums(located<place_group> group,
                                  const detail::zipped<Uses...>& operands,
                                  const Function& function) {
  detail::host_result result(group, "transform_sums", sizeof(Sums));
  detail::sum_terms(result.call(), operands, function);
  return result.fetch<Sums>();
}

/// Enqueues `transform_sums`, with each sum in a different `device_scalar`.
template <class... Uses, class Function, number T, std::same_as<T>... Others>
  requires detail::reducible_zip<Uses...> &&
           std::same_as<detail::zip_term_t<Function, Uses...>, std::array<T, 1 + sizeof...(Others)>>
void transform_sums_into(located<place_group> group, const detail::zipped<Uses...>& operands,
                         const Function& function, device_scalar<T>& first,
                         device_scalar<Others>&... others) {
  detail::sum_terms(detail::into(group, "transform_sums_into", first, others...), operands,
                    function);
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
