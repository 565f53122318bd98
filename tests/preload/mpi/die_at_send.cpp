// Loaded into one rank with LD_PRELOAD, this kills it at the message that DIE_AT_SEND numbers.

#include <mpi.h>

#include <csignal>
#include <cstdlib>
#include <string>

// NOLINTNEXTLINE(readability-identifier-naming, *-declaration-parameter-name)
int MPI_Isend(const void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  static int left = std::stoi(std::getenv("DIE_AT_SEND"));  // NOLINT(concurrency-mt-unsafe)
  if (--left == 0) {
    static_cast<void>(std::raise(SIGKILL));
  }
  return PMPI_Isend(data, count, type, peer, tag, comm, request);
}
