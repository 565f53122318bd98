#pragma once

#include <sharded/core/error.hpp>

#include <mpi.h>

#include <functional>
#include <string>

// What a program needs of its processes before it has a group. A *collective* call is made by every
// rank, in the same order, and blocks. These use the caller's own `MPI_Comm`, and so its handler of
// errors.
namespace sharded {

/// Runs `step`, which makes no collective call. If it throws on any rank, all of them throw
/// `collective_error` with the code and message of the lowest such rank. Collective.
///
/// `std::bad_alloc` becomes `out_of_memory`, and any other foreign exception `backend_failure`.
void fail_together(MPI_Comm processes, const std::function<void()>& step);

/// This process's rank among those on its machine, by which it can pick a GPU. Collective.
[[nodiscard]] int rank_on_machine(MPI_Comm processes);

}  // namespace sharded
