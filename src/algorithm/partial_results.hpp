#pragma once

#include <sharded/detail/algorithm/results.hpp>
#include <sharded/detail/kernels/tree.hpp>

#include "algorithm/temporaries.hpp"

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace sharded::detail {

/// Where the partial results are joined.
[[nodiscard]] inline const stream& root_stream(const result_call& call) noexcept {
  return call.results.front().owner->home();
}

/// The pieces of a reduction's operands, which may be spread over processes.
[[nodiscard]] std::vector<piece> pieces_of(const result_call& call,
                                           std::span<const raw_operand> operands);

/// A reduction across processes, in the rounds of `join_rounds`. In each, the runs of ranks have a
/// slot in one table, whose size all of them know beforehand, and the slots pass in stream order.
struct partial_results {
  /// The bytes of the slot for these indices.
  std::function<std::size_t(std::size_t begin, std::size_t end)> slot_bytes;
  /// Enqueues this process's work.
  std::function<void(std::span<const piece> pieces, scratch& memory, const region& slot)> fill;
  /// Enqueues the joining of a table for these indices into one slot, which is not empty.
  std::function<void(const region& table, leaf_range leaves, const region& slot)> merge;
  /// Enqueues the joining of the last table into the call's result.
  std::function<void(const region& table)> join;
};

/// Only enqueues, unless the call or the operands' transport blocks. In that case a failure on one
/// rank before the slots pass is a `collective_error`.
void reduce_over_processes(const result_call& call, std::span<const raw_operand> operands,
                           const partial_results& steps);

}  // namespace sharded::detail
