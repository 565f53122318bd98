#pragma once

#include <sharded/comm/fold.hpp>
#include <sharded/core/scalar_argument.hpp>
#include <sharded/engine/ranges.hpp>
#include <sharded/engine/totals.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <source_location>
#include <span>
#include <type_traits>
#include <vector>

namespace sharded {
namespace detail {

/// Folds the members' totals with those of all ranks, in place. Unset without `all_reduce`.
using total_folder = std::function<void(std::span<const region> totals)>;

void reduce_ranks(const team& ranks, std::span<const region> inputs,
                  std::span<const region> outputs, const total_kernels& kernels,
                  const total_folder& all_reduce);

inline namespace SHARDED_COMPILER_MODE {

/// The result borrows its arguments.
template <class T, class Comms, class Op>
[[nodiscard]] total_folder make_total_folder([[maybe_unused]] const Comms& comms,
                                             [[maybe_unused]] const team& ranks,
                                             [[maybe_unused]] const Op& op) {
  using comm_type = entry_t<Comms>;
  if constexpr (has_all_reduce<comm_type, rank_total<T>, join_totals<T, Op>>) {
    return [&](std::span<const region> totals) {
      post_for_each(comms, [&](const comm_type& comm, guard_of<comm_type>& guard, std::size_t i) {
        auto* const total = totals[i].as<rank_total<T>>();
        const rank_total<T>* const term = total;
        const join_totals<T, Op> join{op};
        const stream& on = ranks.members[i].at.on;
        // With the caller's line, what the operator throws here counts as this call's.
        if constexpr (requires {
                        comm.all_reduce(guard, term, total, 1, join, on, ranks.site.where);
                      }) {
          comm.all_reduce(guard, term, total, 1, join, on, ranks.site.where);
        } else {
          comm.all_reduce(guard, term, total, 1, join, on);
        }
      });
    };
  } else {
    return {};
  }
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// Stores `op(init, the elements of all ranks, joined by op)` at every rank's output, computed in
/// the outputs' type. `op` is associative, and need neither commute nor have an identity. A rank
/// joins its own elements pairwise and the ranks are folded in order, so the bits depend only on
/// the sizes. Only enqueues.
template <detail::communicator_range Comms, detail::environment_range Environments,
          detail::input_iterators Inputs, detail::size_range Sizes,
          detail::output_iterators Outputs, detail::fold_operator<detail::pointee_t<Outputs>> Op>
  requires std::convertible_to<detail::pointee_t<Inputs>, detail::pointee_t<Outputs>>
void reduce(const Comms& communicators, const Environments& environments, const Inputs& inputs,
            const Sizes& sizes, const Outputs& outputs,
            const detail::scalar_argument<detail::pointee_t<Outputs>>& init, const Op& op,
            std::source_location where = std::source_location::current()) {
  using type = detail::pointee_t<Outputs>;
  const type first = detail::checked_scalar<type>(init, "reduce", "init");
  const detail::team ranks = detail::make_team(communicators, environments, {"reduce", where});
  const std::vector<std::size_t> ones(ranks.members.size(), 1);
  const auto& join = detail::kernel_operator<type>(op);
  detail::reduce_ranks(ranks, detail::operands_of(ranks, "inputs", inputs, sizes),
                       detail::operands_of(ranks, "outputs", outputs, ones),
                       detail::make_total_kernels<detail::pointee_t<Inputs>>(join, &first),
                       detail::make_total_folder<type>(communicators, ranks, join));
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
