#include "mpi/process_set.hpp"

#include "mpi/mpi_calls.hpp"
#include "mpi/transfers.hpp"

#include <limits>
#include <utility>

namespace sharded::detail {

process_set::process_set(MPI_Comm original, std::string_view call, std::size_t message_limit)
    : message_limit_(message_limit) {
  check_processes(original, call);
  int rank = 0;
  int size = 0;
  check_mpi(MPI_Comm_rank(original, &rank), call, "MPI_Comm_rank");
  check_mpi(MPI_Comm_size(original, &size), call, "MPI_Comm_size");
  rank_ = static_cast<std::size_t>(rank);
  size_ = static_cast<std::size_t>(size);
  check_mpi(MPI_Comm_dup(original, &handle_), call, "MPI_Comm_dup");
  MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN);
}

process_set::~process_set() {
  // A container may outlive MPI_Finalize, which has then freed it.
  if (mpi_is_running()) {
    MPI_Comm_free(&handle_);
  }
}

void process_set::all_gather_equal(std::span<const std::byte> own, std::span<std::byte> all,
                                   std::string_view call) const {
  check_thread(call);
  const auto bytes = static_cast<int>(own.size());
  check_mpi(MPI_Allgather(own.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, handle_), call,
            "MPI_Allgather");
}

void process_set::all_gather_bytes(std::span<const std::byte> own,
                                   std::span<const std::size_t> sizes, std::span<std::byte> all,
                                   std::string_view call) const {
  if (std::cmp_greater(all.size(), std::numeric_limits<int>::max())) {
    fail(error_code::too_large, call, "the partial results of all ranks take ", all.size(),
         " bytes, which is more than MPI can gather; reduce a smaller type");
  }
  check_thread(call);
  std::vector<int> counts;
  std::vector<int> starts;
  for (const std::size_t bytes : sizes) {
    starts.push_back(starts.empty() ? 0 : starts.back() + counts.back());
    counts.push_back(static_cast<int>(bytes));
  }
  if (!all.empty()) {
    check_mpi(MPI_Allgatherv(own.data(), counts[rank_], MPI_BYTE, all.data(), counts.data(),
                             starts.data(), MPI_BYTE, handle_),
              call, "MPI_Allgatherv");
  }
}

std::vector<std::size_t> process_set::all_to_all(std::span<const std::size_t> own,
                                                 std::string_view call) const {
  check_thread(call);
  constexpr int bytes = sizeof(std::size_t);
  std::vector<std::size_t> theirs(size_);
  check_mpi(MPI_Alltoall(own.data(), bytes, MPI_BYTE, theirs.data(), bytes, MPI_BYTE, handle_),
            call, "MPI_Alltoall");
  return theirs;
}

void process_set::exchange(std::span<const host_message<const std::byte>> sends,
                           std::span<const host_message<std::byte>> receives,
                           std::string_view call) const {
  transfers post(*this, call);
  for (const auto& [peer, bytes] : receives) {
    post.receive(peer, bytes);
  }
  for (const auto& [peer, bytes] : sends) {
    post.send(peer, bytes);
  }
  post.wait();
}

}  // namespace sharded::detail
