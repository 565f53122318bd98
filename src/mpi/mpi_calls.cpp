#include "mpi/mpi_calls.hpp"

#include <sharded/detail/core/checks.hpp>

#include <array>

namespace sharded::detail {

void check_mpi(int status, std::string_view call, std::string_view function) {
  if (status != MPI_SUCCESS) {
    std::array<char, MPI_MAX_ERROR_STRING + 1> words{};
    int length = 0;
    MPI_Error_string(status, words.data(), &length);
    fail(error_code::backend_failure, call, function, " failed: ", words.data());
  }
}

bool mpi_is_running() noexcept {
  int begun = 0;
  int ended = 0;
  MPI_Initialized(&begun);
  MPI_Finalized(&ended);
  return begun != 0 && ended == 0;
}

void check_thread(std::string_view call) {
  int level = 0;
  int is_main = 0;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  if (level < MPI_THREAD_SERIALIZED && is_main == 0) {
    refuse(call, "only the thread that started MPI may call it; start it with MPI_Init_thread and ",
           "MPI_THREAD_SERIALIZED");
  }
}

void check_processes(MPI_Comm processes, std::string_view call) {
  if (!mpi_is_running()) {
    refuse(call, "MPI is not running; make the call between MPI_Init and MPI_Finalize");
  }
  check_thread(call);
  if (processes == MPI_COMM_NULL) {
    refuse(call, "the communicator is MPI_COMM_NULL; give one that this process is in");
  }
  int joins_two = 0;
  check_mpi(MPI_Comm_test_inter(processes, &joins_two), call, "MPI_Comm_test_inter");
  if (joins_two != 0) {
    refuse(call, "the communicator is an intercommunicator; merge it first");
  }
}

}  // namespace sharded::detail
