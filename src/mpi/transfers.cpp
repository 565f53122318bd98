#include "mpi/transfers.hpp"

#include "mpi/mpi_calls.hpp"

#include <algorithm>
#include <utility>

namespace sharded::detail {

transfers::~transfers() {
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    if (requests_[i] != MPI_REQUEST_NULL && !notes_[i].received.empty()) {
      MPI_Cancel(&requests_[i]);
    }
  }
  for (MPI_Request& request : requests_) {
    if (request != MPI_REQUEST_NULL) {
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
  }
}

void transfers::send_bytes(std::size_t peer, std::span<const std::byte> bytes, channel on) {
  check_thread(call_);
  while (!bytes.empty()) {
    const std::size_t length = std::min(bytes.size(), processes_->message_limit());
    notes_.push_back({.peer = peer, .received = {}});
    check_mpi(MPI_Isend(bytes.data(), static_cast<int>(length), MPI_BYTE, static_cast<int>(peer),
                        static_cast<int>(on), processes_->handle(),
                        &requests_.emplace_back(MPI_REQUEST_NULL)),
              call_, "MPI_Isend");
    bytes = bytes.subspan(length);
  }
}

void transfers::receive_bytes(std::size_t peer, std::span<std::byte> bytes, channel on) {
  check_thread(call_);
  while (!bytes.empty()) {
    const std::size_t length = std::min(bytes.size(), processes_->message_limit());
    notes_.push_back({.peer = peer, .received = bytes.first(length)});
    check_mpi(MPI_Irecv(bytes.data(), static_cast<int>(length), MPI_BYTE, static_cast<int>(peer),
                        static_cast<int>(on), processes_->handle(),
                        &requests_.emplace_back(MPI_REQUEST_NULL)),
              call_, "MPI_Irecv");
    bytes = bytes.subspan(length);
  }
}

const void* transfers::wait_for_one() {
  int index = MPI_UNDEFINED;
  MPI_Status status{};
  const int outcome =
      MPI_Waitany(static_cast<int>(requests_.size()), requests_.data(), &index, &status);
  check_mpi(outcome, call_, "MPI_Waitany");
  check_passed(static_cast<std::size_t>(index), outcome, status);
  return notes_[static_cast<std::size_t>(index)].received.data();
}

void transfers::wait() {
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    if (requests_[i] != MPI_REQUEST_NULL) {
      MPI_Status status{};
      const int outcome = MPI_Wait(&requests_[i], &status);
      check_passed(i, outcome, status);
    }
  }
}

void transfers::check_passed(std::size_t index, int outcome, const MPI_Status& status) const {
  const auto& [peer, received] = notes_[index];
  if (outcome != MPI_SUCCESS) {
    check_mpi(outcome, call_,
              concat(received.empty() ? "the message to rank " : "the message from rank ", peer));
  }
  if (!received.empty()) {
    int length = 0;
    check_mpi(MPI_Get_count(&status, MPI_BYTE, &length), call_, "MPI_Get_count");
    if (std::cmp_not_equal(length, received.size())) {
      refuse(call_, "rank ", peer, " sent ", length, " bytes to rank ", processes_->rank(),
             ", which expects ", received.size(), "; make the same call on every rank");
    }
  }
}

}  // namespace sharded::detail
