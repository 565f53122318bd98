#pragma once

#include <mpi.h>

#include <string_view>

namespace sharded::detail {

/// Throws `backend_failure`, in MPI's words, unless `function` succeeded.
void check_mpi(int status, std::string_view call, std::string_view function);

/// Whether MPI has been initialized, and not yet finalized.
[[nodiscard]] bool mpi_is_running() noexcept;

/// Refuses a thread that MPI's level of thread support does not let call it.
void check_thread(std::string_view call);

/// Refuses what MPI would abort on, or what is not one set of processes.
void check_processes(MPI_Comm processes, std::string_view call);

}  // namespace sharded::detail
