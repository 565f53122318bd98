#pragma once

#include <sharded/detail/runtime/task.hpp>

#include "sim/checker.hpp"
#include "sim/scheduler.hpp"

#include <source_location>
#include <string>
#include <vector>

namespace sharded::detail::simulated {

/// A task or a copy, complete in itself: it is checked, then timed, then queued.
struct operation {
  std::string label{};
  std::source_location where{};
  std::vector<declared_access> accesses{};
  workload load{};
  host_entry work{};
};

/// Each throws `error_code::invalid_argument` for something that could never run.
[[nodiscard]] operation make_operation(task work);
[[nodiscard]] operation make_operation(const copy_request& request, const origin& from);

}  // namespace sharded::detail::simulated
