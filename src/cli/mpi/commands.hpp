#pragma once

#include "../solve.hpp"
#include "../spmv.hpp"
#include "process.hpp"

// As for one process, and collective. The summary and the list of processes are on rank 0 alone.
namespace sharded::cli {

[[nodiscard]] joint_spmv_result run_spmv(const process& self);
[[nodiscard]] solve_record run_solve(const process& self);

}  // namespace sharded::cli
