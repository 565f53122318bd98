#pragma once

#include "process_record.hpp"

#include <span>
#include <string>

namespace sharded::cli {

/// A line of titles, and a line for each rank.
[[nodiscard]] std::string process_table(std::span<const process_record> processes);

}  // namespace sharded::cli
