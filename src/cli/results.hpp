#pragma once

#include "placement.hpp"
#include "process_record.hpp"
#include "summary.hpp"

#include <vector>

// What the processes bring together at the end of a run. Each call is collective.
namespace sharded::cli {

/// Writes --out and --trace, and returns the summary. The result is gathered only for --out.
[[nodiscard]] vector_summary deliver(const request& wanted, const place_group& group,
                                     const sharded_array<double>& result,
                                     const progress_line& progress);

/// Both are empty for a single process. A record holds the peak memory so far, so take it last.
[[nodiscard]] std::vector<process_site> gather_sites(const place_group& group);
[[nodiscard]] std::vector<process_record> gather_records(const request& wanted,
                                                         const place_group& group,
                                                         const placed_operands& placed);

}  // namespace sharded::cli
