#pragma once

#include <sharded/detail/algorithm/ranks.hpp>
#include <sharded/detail/algorithm/run_sorter.hpp>
#include <sharded/detail/comm/verb_request.hpp>
#include <sharded/detail/core/scalar_argument.hpp>
#include <sharded/detail/kernels/elementwise.hpp>
#include <sharded/detail/kernels/scan.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <source_location>
#include <span>
#include <type_traits>
#include <vector>

// Algorithms over the elements of all ranks of a communicator, in rank order. The operator of a
// reduction or a scan is associative, and need neither commute nor have an identity. In a scan or a
// transform, a rank's output may be the very same elements as its input; any other overlap is
// refused.
namespace sharded {
namespace detail {

/// Folds the members' totals with those of all ranks, in place. Unset without `all_reduce`.
using total_folder = std::function<void(std::span<const region> totals)>;

void reduce_ranks(const local_ranks& ranks, std::span<const region> inputs,
                  std::span<const region> outputs, const total_kernels& kernels,
                  const total_folder& all_reduce);

template <class Outputs, class Inputs>
concept outputs_like =
    output_iterators<Outputs> && std::same_as<pointee_t<Outputs>, pointee_t<Inputs>>;

/// `totals` has the initial value, and `tiles` has none.
void scan_ranks(const local_ranks& ranks, std::span<const region> inputs,
                std::span<const region> outputs, scan_kind kind, const total_kernels& totals,
                const scan_kernels& tiles);

/// `elements` has those of each member.
void sample_sort(const local_ranks& ranks, std::span<const key_run> elements,
                 const run_sorter& sorter);

template <class Keys, class Sizes>
void sort_ranges(const local_ranks& ranks, const Keys& keys, const Sizes& sizes,
                 const sort_kernels& kernels) {
  constexpr element_type type = element_type::of<pointee_t<Keys>>();
  std::vector<key_run> elements;
  for (const region& memory : operands_of(ranks, "iterators", keys, sizes)) {
    elements.push_back({.size = memory.bytes / type.size, .keys = {memory}});
  }
  sample_sort(ranks, elements, {ranks.group(), ranks.site, type, 0, kernels});
}

inline namespace SHARDED_COMPILER_MODE {

/// The result borrows its arguments.
template <class T, class Comms, class Op>
[[nodiscard]] total_folder make_total_folder([[maybe_unused]] const Comms& comms,
                                             [[maybe_unused]] const local_ranks& ranks,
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

template <class Inputs, class Sizes, class Outputs, class Op, class T = pointee_t<Inputs>>
void scan_ranges(const local_ranks& ranks, const Inputs& inputs, const Sizes& sizes,
                 const Outputs& outputs, scan_kind kind, const Op& op,
                 const pointee_t<Inputs>* init) {
  const auto& join = kernel_operator<T>(op);
  scan_ranks(ranks, operands_of(ranks, "inputs", inputs, sizes),
             operands_of(ranks, "outputs", outputs, sizes), kind, make_total_kernels<T>(join, init),
             make_scan_kernels<T>(join, nullptr));
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// Stores `op(init, the elements of all ranks, joined by op)` at every rank's output, computed in
/// the outputs' type. A rank joins its own elements pairwise and the ranks are folded in order, so
/// the bits depend only on the sizes. Only enqueues.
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
  const detail::local_ranks ranks =
      detail::make_local_ranks(communicators, environments, {"reduce", where});
  const std::vector<std::size_t> ones(ranks.members.size(), 1);
  const auto& join = detail::kernel_operator<type>(op);
  detail::reduce_ranks(ranks, detail::operands_of(ranks, "inputs", inputs, sizes),
                       detail::operands_of(ranks, "outputs", outputs, ones),
                       detail::make_total_kernels<detail::pointee_t<Inputs>>(join, &first),
                       detail::make_total_folder<type>(communicators, ranks, join));
}

/// `out[i] = in[0] op … op in[i]`. Each scan only enqueues, and its bits depend only on the sizes.
template <detail::communicator_range Comms, detail::environment_range Environments,
          detail::input_iterators Inputs, detail::size_range Sizes,
          detail::outputs_like<Inputs> Outputs, detail::fold_operator<detail::pointee_t<Inputs>> Op>
void inclusive_scan(const Comms& communicators, const Environments& environments,
                    const Inputs& inputs, const Sizes& sizes, const Outputs& outputs, const Op& op,
                    std::source_location where = std::source_location::current()) {
  detail::scan_ranges(
      detail::make_local_ranks(communicators, environments, {"inclusive_scan", where}), inputs,
      sizes, outputs, detail::scan_kind::inclusive, op, nullptr);
}

/// `out[i] = init op in[0] op … op in[i]`
template <detail::communicator_range Comms, detail::environment_range Environments,
          detail::input_iterators Inputs, detail::size_range Sizes,
          detail::outputs_like<Inputs> Outputs, detail::fold_operator<detail::pointee_t<Inputs>> Op>
void inclusive_scan(const Comms& communicators, const Environments& environments,
                    const Inputs& inputs, const Sizes& sizes, const Outputs& outputs, const Op& op,
                    const detail::scalar_argument<detail::pointee_t<Inputs>>& init,
                    std::source_location where = std::source_location::current()) {
  const auto first =
      detail::checked_scalar<detail::pointee_t<Inputs>>(init, "inclusive_scan", "init");
  detail::scan_ranges(
      detail::make_local_ranks(communicators, environments, {"inclusive_scan", where}), inputs,
      sizes, outputs, detail::scan_kind::inclusive, op, &first);
}

/// `out[i] = init op in[0] op … op in[i - 1]`
template <detail::communicator_range Comms, detail::environment_range Environments,
          detail::input_iterators Inputs, detail::size_range Sizes,
          detail::outputs_like<Inputs> Outputs, detail::fold_operator<detail::pointee_t<Inputs>> Op>
void exclusive_scan(const Comms& communicators, const Environments& environments,
                    const Inputs& inputs, const Sizes& sizes, const Outputs& outputs,
                    const detail::scalar_argument<detail::pointee_t<Inputs>>& init, const Op& op,
                    std::source_location where = std::source_location::current()) {
  const auto first =
      detail::checked_scalar<detail::pointee_t<Inputs>>(init, "exclusive_scan", "init");
  detail::scan_ranges(
      detail::make_local_ranks(communicators, environments, {"exclusive_scan", where}), inputs,
      sizes, outputs, detail::scan_kind::exclusive, op, &first);
}

/// `out[i] = function(in[i])` on each rank, with nothing sent. Only enqueues.
template <detail::communicator_range Comms, detail::environment_range Environments,
          detail::input_iterators Inputs, detail::size_range Sizes,
          detail::output_iterators Outputs, class Function>
  requires std::convertible_to<
      std::invoke_result_t<const Function&, const detail::pointee_t<Inputs>&>,
      detail::pointee_t<Outputs>>
void transform(const Comms& communicators, const Environments& environments, const Inputs& inputs,
               const Sizes& sizes, const Outputs& outputs, const Function& function,
               std::source_location where = std::source_location::current()) {
  using from = detail::pointee_t<Inputs>;
  using to = detail::pointee_t<Outputs>;
  using cursors = detail::cursors<detail::element_cursor<detail::access_mode::write, to>,
                                  detail::element_cursor<detail::access_mode::read, from>>;
  using kernel = detail::elementwise_kernel<cursors, detail::assign_result<Function>>;
  const detail::local_ranks ranks =
      detail::make_local_ranks(communicators, environments, {"transform", where});
  const std::vector<detail::region> in = detail::operands_of(ranks, "inputs", inputs, sizes);
  const std::vector<detail::region> out = detail::operands_of(ranks, "outputs", outputs, sizes);
  ranks.check_apart(in, out);
  detail::batch work(ranks.group(), ranks.site);
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (in[i].bytes != 0) {
      const cursors at{{{out[i].as<to>()}}, {{in[i].as<from>()}}};
      work.add(ranks.members[i].at.on,
               detail::make_entries(kernel{in[i].bytes / sizeof(from), at, {function}}))
          .reads(in[i])
          .writes(out[i]);
    }
  }
  work.run(blocking::no);
}

/// A stable sample sort by `less`, which must be a strict weak order. It works in place, so each
/// rank keeps its size. It blocks, and cannot be captured. If an allocation fails, nothing changes.
template <detail::communicator_range Comms, detail::environment_range Environments,
          detail::output_iterators Keys, detail::size_range Sizes,
          std::predicate<const detail::pointee_t<Keys>&, const detail::pointee_t<Keys>&> Less>
void sort(const Comms& communicators, const Environments& environments, const Keys& keys,
          const Sizes& sizes, const Less& less,
          std::source_location where = std::source_location::current()) {
  detail::sort_ranges(detail::make_local_ranks(communicators, environments, {"sort", where}), keys,
                      sizes, detail::make_comparison_kernels<detail::pointee_t<Keys>, void>(less));
}

/// The same in the default order of an array's `sort`. Precompiled for numbers.
template <detail::communicator_range Comms, detail::environment_range Environments,
          detail::output_iterators Keys, detail::size_range Sizes>
void sort(const Comms& communicators, const Environments& environments, const Keys& keys,
          const Sizes& sizes, std::source_location where = std::source_location::current()) {
  detail::sort_ranges(detail::make_local_ranks(communicators, environments, {"sort", where}), keys,
                      sizes, detail::make_default_kernels<detail::pointee_t<Keys>, void>());
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
