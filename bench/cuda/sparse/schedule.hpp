#pragma once

#include "bench/cuda/sparse/arguments.hpp"
#include "bench/sparse/measurement.hpp"

#include <functional>

namespace sharded::bench {

struct rig;

/// Runs the workloads that were asked for, a matrix at a time, and hands over each row as it ends.
/// A matrix or a workload that fails gives rows with errors, and the others still run.
void run_workloads(const request& asked, const rig& gpu,
                   const std::function<void(const measurement&)>& on_row);

}  // namespace sharded::bench
