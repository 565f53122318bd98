#pragma once

#include "sim/timeline.hpp"

#include <iosfwd>
#include <span>

namespace sharded::detail::simulated {

/// Writes Chrome trace JSON with a process a place and a track for each stream that did work.
void write_chrome_trace(std::ostream& out, std::span<const timed_step> steps);

}  // namespace sharded::detail::simulated
