#include "mpi/messages.hpp"

#include <deque>
#include <map>
#include <utility>
#include <vector>

namespace sharded::detail {
namespace {

void check_header(const message& wanted, const message_header& received, std::size_t rank) {
  const std::string_view verb = wanted.header.verb.data();
  if (received.verb != wanted.header.verb) {
    refuse(verb, "rank ", rank, " calls it where rank ", wanted.peer, " calls ",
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
  if (received.bytes != wanted.header.bytes) {
    refuse(verb, "rank ", wanted.peer, " sends ", received.bytes, " bytes to rank ", rank,
           ", which expects ", wanted.header.bytes, "; give both the same count");
  }
}

}  // namespace

void exchange_messages(const process_set& processes, std::span<const message> outgoing,
                       std::span<const message> expected, std::string_view call) {
  std::vector<message_header> received(expected.size());
  std::vector<std::vector<std::byte>> discarded;
  transfers post(processes, call);
  for (const message& next : outgoing) {
    post.send(next.peer, std::span(&next.header, 1), next.on);
    post.send(next.peer, next.contents, next.on);
  }

  // A header tells how much follows it, so a sender's messages are opened one by one.
  std::map<std::pair<std::size_t, channel>, std::deque<std::size_t>> queues;
  std::map<const void*, std::size_t> awaited;
  const auto await = [&](std::size_t i) {
    awaited.emplace(&received[i], i);
    post.receive(expected[i].peer, std::span(&received[i], 1), expected[i].on);
  };
  for (std::size_t i = 0; i < expected.size(); ++i) {
    std::deque<std::size_t>& queue = queues[{expected[i].peer, expected[i].on}];
    queue.push_back(i);
    if (queue.size() == 1) {
      await(i);
    }
  }
  while (!awaited.empty()) {
    const auto opened = awaited.extract(post.wait_for_one());
    if (opened.empty()) {
      continue;
    }
    const message& wanted = expected[opened.mapped()];
    const message_header& header = received[opened.mapped()];
    post.receive(
        wanted.peer,
        header == wanted.header ? wanted.contents : std::span(discarded.emplace_back(header.bytes)),
        wanted.on);
    std::deque<std::size_t>& queue = queues[{wanted.peer, wanted.on}];
    queue.pop_front();
    if (!queue.empty()) {
      await(queue.front());
    }
  }
  post.wait();
  for (std::size_t i = 0; i < expected.size(); ++i) {
    check_header(expected[i], received[i], processes.rank());
  }
}

}  // namespace sharded::detail
