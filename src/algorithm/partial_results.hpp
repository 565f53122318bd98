#pragma once

#include <sharded/detail/algorithm/results.hpp>

#include "algorithm/temporaries.hpp"

#include <cstddef>
#include <functional>
#include <span>

namespace sharded::detail {

/// The three parts of a reduction. If its operands are spread over processes, each has a slot in
/// one table, whose size all of them know beforehand, and the slots pass in stream order.
struct reduction_steps {
  /// The bytes of the slot of a process that holds these indices.
  std::function<std::size_t(std::size_t begin, std::size_t end)> slot_bytes;
  /// Enqueues this process's work. That fills the slot if there is one, and else the call's result.
  std::function<void(std::span<const piece> pieces, scratch& memory, const region* slot)> own;
  /// Enqueues the joining of all slots into the call's result.
  std::function<void(const region& table)> join;
};

/// Only enqueues, unless the operands' transport blocks. In that case a failure on one rank before
/// the slots pass is a `collective_error`.
void run_reduction_steps(const result_call& call, std::span<const raw_operand> operands,
                         const reduction_steps& steps);

}  // namespace sharded::detail
