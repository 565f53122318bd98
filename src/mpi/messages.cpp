#include "mpi/messages.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

namespace sharded::detail {

void check_header(const message& wanted, const message_header& received, std::size_t rank) {
  const std::string_view verb = wanted.header.verb.data();
  if (received.verb != wanted.header.verb) {
    refuse(verb, "rank ", rank, " makes this call where rank ", wanted.peer, " calls ",
           received.verb.data(),
           "; make the same collective calls in the same order on every rank");
  }
  if (received.root != wanted.header.root) {
    refuse(verb, "rank ", rank, " names root ", wanted.header.root, " and rank ", wanted.peer,
           " names root ", received.root, "; give every rank the same root");
  }
  if (received.fold != wanted.header.fold) {
    refuse(verb, "rank ", rank, " and rank ", wanted.peer,
           " differ in their element type or operator; give every rank the same");
  }
  if (received.position != wanted.header.position) {
    refuse(verb, "rank ", rank, " and rank ", wanted.peer,
           " order this call differently relative to a product or a reduction, whose results are "
           "then wrong too; make the calls in the same order on every rank");
  }
  if (received.bytes != wanted.header.bytes) {
    refuse(verb, "rank ", wanted.peer, " sends ", received.bytes, " bytes to rank ", rank,
           ", which expects ", wanted.header.bytes, "; give both the same count");
  }
}

request_set::~request_set() {
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    if (requests_[i] != MPI_REQUEST_NULL && !infos_[i].received.empty()) {
      MPI_Cancel(&requests_[i]);
    }
  }
  for (MPI_Request& request : requests_) {
    if (request != MPI_REQUEST_NULL) {
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
  }
}

void request_set::send_bytes(std::size_t peer, std::span<const std::byte> bytes, channel on) {
  check_thread(call_);
  while (!bytes.empty()) {
    const std::size_t length = std::min(bytes.size(), processes_->message_limit());
    infos_.push_back({.peer = peer, .received = {}});
    check_mpi(MPI_Isend(bytes.data(), static_cast<int>(length), MPI_BYTE, static_cast<int>(peer),
                        static_cast<int>(on), processes_->handle(),
                        &requests_.emplace_back(MPI_REQUEST_NULL)),
              call_, "MPI_Isend");
    bytes = bytes.subspan(length);
  }
}

void request_set::receive_bytes(std::size_t peer, std::span<std::byte> bytes, channel on) {
  check_thread(call_);
  while (!bytes.empty()) {
    const std::size_t length = std::min(bytes.size(), processes_->message_limit());
    infos_.push_back({.peer = peer, .received = bytes.first(length)});
    check_mpi(MPI_Irecv(bytes.data(), static_cast<int>(length), MPI_BYTE, static_cast<int>(peer),
                        static_cast<int>(on), processes_->handle(),
                        &requests_.emplace_back(MPI_REQUEST_NULL)),
              call_, "MPI_Irecv");
    bytes = bytes.subspan(length);
  }
}

const void* request_set::wait_for_one() {
  int index = MPI_UNDEFINED;
  MPI_Status status{};
  const int outcome =
      MPI_Waitany(static_cast<int>(requests_.size()), requests_.data(), &index, &status);
  check_mpi(outcome, call_, "MPI_Waitany");
  check_completed(static_cast<std::size_t>(index), outcome, status);
  return infos_[static_cast<std::size_t>(index)].received.data();
}

void request_set::wait() {
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    if (requests_[i] != MPI_REQUEST_NULL) {
      MPI_Status status{};
      const int outcome = processes_->wait(requests_[i], status);
      check_completed(i, outcome, status);
    }
  }
}

void request_set::check_completed(std::size_t index, int outcome, const MPI_Status& status) const {
  const auto& [peer, received] = infos_[index];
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

std::vector<message_header> exchange_headers(const process_set& processes,
                                             std::span<const message> outgoing,
                                             std::span<const message> expected,
                                             std::string_view call) {
  std::vector<message_header> received(expected.size());
  request_set requests(processes, call);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    requests.receive(expected[i].peer, std::span(&received[i], 1), expected[i].on);
  }
  for (const message& next : outgoing) {
    requests.send(next.peer, std::span(&next.header, 1), next.on);
  }
  requests.wait();
  return received;
}

void exchange_messages(const process_set& processes, std::span<const message> outgoing,
                       std::span<const message> expected, std::string_view call) {
  std::vector<message_header> received(expected.size());
  std::vector<std::vector<std::byte>> discarded;
  request_set requests(processes, call);
  for (const message& next : outgoing) {
    requests.send(next.peer, std::span(&next.header, 1), next.on);
    requests.send(next.peer, next.contents, next.on);
  }

  // A header tells how much follows it, so a sender's messages are received one by one.
  std::map<std::pair<std::size_t, channel>, std::deque<std::size_t>> queues;
  std::map<const void*, std::size_t> awaited;
  const auto await = [&](std::size_t i) {
    awaited.emplace(&received[i], i);
    requests.receive(expected[i].peer, std::span(&received[i], 1), expected[i].on);
  };
  for (std::size_t i = 0; i < expected.size(); ++i) {
    std::deque<std::size_t>& queue = queues[{expected[i].peer, expected[i].on}];
    queue.push_back(i);
    if (queue.size() == 1) {
      await(i);
    }
  }
  while (!awaited.empty()) {
    const auto arrived = awaited.extract(requests.wait_for_one());
    if (arrived.empty()) {
      continue;
    }
    const message& wanted = expected[arrived.mapped()];
    const message_header& header = received[arrived.mapped()];
    requests.receive(
        wanted.peer,
        header == wanted.header ? wanted.contents : std::span(discarded.emplace_back(header.bytes)),
        wanted.on);
    std::deque<std::size_t>& queue = queues[{wanted.peer, wanted.on}];
    queue.pop_front();
    if (!queue.empty()) {
      await(queue.front());
    }
  }
  requests.wait();
  for (std::size_t i = 0; i < expected.size(); ++i) {
    check_header(expected[i], received[i], processes.rank());
  }
}

}  // namespace sharded::detail
