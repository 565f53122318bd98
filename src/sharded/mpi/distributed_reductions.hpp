#pragma once

#include <sharded/algorithm/min_max.hpp>
#include <sharded/algorithm/reduce.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/mpi/distributed_vector.hpp>

#include <concepts>
#include <functional>
#include <optional>
#include <string_view>
#include <type_traits>

// Reductions of whole distributed vectors. They are collective. Every rank gets the bits that one
// process would, since the ranks exchange subtrees of the one tree of spec/reductions.md.
namespace sharded {
namespace detail {

/// Calls `reduce`, and has the one reduction in it join the terms of every rank. A failure before
/// they have been exchanged is a `collective_error`.
void reduce_across(const place_group& group, const partition& owners, std::string_view call,
                   const std::function<void()>& reduce);

template <array_value T, std::invocable Reduce, class Result = std::invoke_result_t<Reduce>>
[[nodiscard]] Result fetch_across(const place_group& group, std::string_view call,
                                  const distributed_vector<T>& over, const Reduce& reduce) {
  std::optional<Result> result;
  reduce_across(group, vector_access::raw(over).owners(call), call,
                [&] { result.emplace(reduce()); });
  return result.value();  // NOLINT(*-optional-access): it was set, or the call threw.
}

}  // namespace detail

template <number T>
[[nodiscard]] T sum(located<place_group> group, const distributed_vector<T>& in) {
  return detail::fetch_across(*group, "sum", in, [&] { return sum(group, in.local()); });
}

/// Both are split alike among the processes.
template <number T>
[[nodiscard]] T dot(located<place_group> group, const distributed_vector<T>& x,
                    const distributed_vector<T>& y) {
  detail::vector_access::raw(y).owners("dot").check_matches(
      detail::vector_access::raw(x).owners("dot"), 1, "dot", "y", "x");
  return detail::fetch_across(*group, "dot", x, [&] { return dot(group, x.local(), y.local()); });
}

template <real_number T>
[[nodiscard]] T norm2(located<place_group> group, const distributed_vector<T>& in) {
  return detail::fetch_across(*group, "norm2", in, [&] { return norm2(group, in.local()); });
}

template <number T>
[[nodiscard]] T min(located<place_group> group, const distributed_vector<T>& in) {
  return detail::fetch_across(*group, "min", in, [&] { return sharded::min(group, in.local()); });
}

template <number T>
[[nodiscard]] T max(located<place_group> group, const distributed_vector<T>& in) {
  return detail::fetch_across(*group, "max", in, [&] { return sharded::max(group, in.local()); });
}

inline namespace SHARDED_COMPILER_MODE {

/// Every rank gives the same `init`, which is joined once.
template <array_value In, class Op, class Function, class Term = detail::term_t<Function, In>,
          std::convertible_to<Term> Init = Term, class T = detail::reduced_t<Term, Init>>
  requires detail::reduction_operator<Op, T>
[[nodiscard]] T transform_reduce(located<place_group> group, const distributed_vector<In>& in,
                                 const Init& init, const Op& op, const Function& function) {
  return detail::fetch_across(*group, "transform_reduce", in, [&] {
    return detail::fetch_reduced<T>(group, "transform_reduce", zip(reads(in.local())), init, op,
                                    function);
  });
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
