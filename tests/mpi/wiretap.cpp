#include "tests/mpi/wiretap.hpp"

#include <mpi.h>

#include <algorithm>

namespace sharded::test {
namespace {

wiretap* listening = nullptr;  // NOLINT(*-non-const-global-variables)

}  // namespace

wiretap::wiretap() noexcept {
  listening = this;
}

wiretap::~wiretap() {
  listening = nullptr;
}

std::size_t wiretap::bytes() const {
  std::size_t all = 0;
  for (const auto& [peer, count] : bytes_to) {
    all += count;
  }
  return all;
}

}  // namespace sharded::test

namespace {

std::size_t bytes_of(int count, MPI_Datatype type) {
  int size = 0;
  PMPI_Type_size(type, &size);
  return static_cast<std::size_t>(count) * static_cast<std::size_t>(size);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, *-declaration-parameter-name)
int MPI_Isend(const void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  if (sharded::test::wiretap* const tap = sharded::test::listening) {
    tap->bytes_to[static_cast<std::size_t>(peer)] += bytes_of(count, type);
    tap->longest_message = std::max(tap->longest_message, bytes_of(count, type));
    peer += tap->misdirects ? 1000 : 0;
  }
  return PMPI_Isend(data, count, type, peer, tag, comm, request);
}

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  if (const sharded::test::wiretap* const tap = sharded::test::listening; tap && tap->before_wait) {
    tap->before_wait();
  }
  return PMPI_Wait(request, status);
}
// NOLINTEND(readability-identifier-naming, *-declaration-parameter-name)
