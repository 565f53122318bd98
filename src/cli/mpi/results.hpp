#pragma once

#include <sharded/mpi.hpp>

#include "../process_record.hpp"
#include "../summary.hpp"
#include "../terminal.hpp"
#include "process.hpp"
#include "shares.hpp"

#include <vector>

namespace sharded::cli {

[[nodiscard]] process_site site_of(const process& self);

/// Writes --out and --trace, and gives rank 0 the summary. The result is gathered only for --out.
/// Collective.
[[nodiscard]] vector_summary deliver(const process& self, const distributed_vector<double>& result,
                                     const progress_line& progress);

/// Every rank's record, on rank 0. It holds the peak memory so far, so take it last. Collective.
[[nodiscard]] std::vector<process_record> gather_records(const process& self,
                                                         const placed_share& placed);

}  // namespace sharded::cli
