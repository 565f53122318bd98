#pragma once

#include <sharded/comm/fold.hpp>
#include <sharded/core/scalar_argument.hpp>
#include <sharded/engine/ranges.hpp>
#include <sharded/engine/totals.hpp>
#include <sharded/kernels/scan.hpp>

#include <concepts>
#include <source_location>
#include <span>

// Scans over the elements of all ranks. The operator is associative, and need neither commute nor
// have an identity. The bits of a floating-point scan depend only on the sizes. A rank's output may
// be the very same elements as its input; any other overlap is refused. They only enqueue.
namespace sharded {
namespace detail {

template <class Outputs, class Inputs>
concept outputs_like =
    output_iterators<Outputs> && std::same_as<pointee_t<Outputs>, pointee_t<Inputs>>;

/// `totals` has the initial value, and `tiles` has none.
void scan_ranks(const team& ranks, std::span<const region> inputs, std::span<const region> outputs,
                scan_kind kind, const total_kernels& totals, const scan_kernels& tiles);

inline namespace SHARDED_COMPILER_MODE {

template <class Inputs, class Sizes, class Outputs, class Op, class T = pointee_t<Inputs>>
void scan_ranges(const team& ranks, const Inputs& inputs, const Sizes& sizes,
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

/// `out[i] = in[0] op … op in[i]`
template <detail::communicator_range Comms, detail::environment_range Environments,
          detail::input_iterators Inputs, detail::size_range Sizes,
          detail::outputs_like<Inputs> Outputs, detail::fold_operator<detail::pointee_t<Inputs>> Op>
void inclusive_scan(const Comms& communicators, const Environments& environments,
                    const Inputs& inputs, const Sizes& sizes, const Outputs& outputs, const Op& op,
                    std::source_location where = std::source_location::current()) {
  detail::scan_ranges(detail::make_team(communicators, environments, {"inclusive_scan", where}),
                      inputs, sizes, outputs, detail::scan_kind::inclusive, op, nullptr);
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
  detail::scan_ranges(detail::make_team(communicators, environments, {"inclusive_scan", where}),
                      inputs, sizes, outputs, detail::scan_kind::inclusive, op, &first);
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
  detail::scan_ranges(detail::make_team(communicators, environments, {"exclusive_scan", where}),
                      inputs, sizes, outputs, detail::scan_kind::exclusive, op, &first);
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
