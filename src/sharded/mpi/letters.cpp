#include <sharded/mpi/letters.hpp>

#include <deque>
#include <map>
#include <utility>
#include <vector>

namespace sharded::detail {
namespace {

void check_envelope(const letter& wanted, const envelope& came, std::size_t rank) {
  const std::string_view verb = wanted.says.verb.data();
  if (came.verb != wanted.says.verb) {
    refuse(verb, "rank ", rank, " calls it where rank ", wanted.peer, " calls ", came.verb.data(),
           "; make the same collective calls in the same order on every rank");
  }
  if (came.root != wanted.says.root) {
    refuse(verb, "rank ", rank, " names root ", wanted.says.root, " and rank ", wanted.peer,
           " names root ", came.root, "; give every rank the same root");
  }
  if (came.fold != wanted.says.fold) {
    refuse(verb, "rank ", rank, " and rank ", wanted.peer,
           " differ in their element type or operator; give every rank the same");
  }
  if (came.bytes != wanted.says.bytes) {
    refuse(verb, "rank ", wanted.peer, " sends ", came.bytes, " bytes to rank ", rank,
           ", which expects ", wanted.says.bytes, "; give both the same count");
  }
}

}  // namespace

void exchange_letters(const process_set& processes, std::span<const letter> outgoing,
                      std::span<const letter> expected, std::string_view call) {
  std::vector<envelope> came(expected.size());
  std::vector<std::vector<std::byte>> discarded;
  transfers post(processes, call);
  for (const letter& next : outgoing) {
    post.send(next.peer, std::span(&next.says, 1), next.on);
    post.send(next.peer, next.contents, next.on);
  }

  // An envelope tells how much follows it, so a sender's letters are opened one by one.
  std::map<std::pair<std::size_t, channel>, std::deque<std::size_t>> queues;
  std::map<const void*, std::size_t> awaited;
  const auto await = [&](std::size_t i) {
    awaited.emplace(&came[i], i);
    post.receive(expected[i].peer, std::span(&came[i], 1), expected[i].on);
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
    const letter& wanted = expected[opened.mapped()];
    const envelope& says = came[opened.mapped()];
    post.receive(
        wanted.peer,
        says == wanted.says ? wanted.contents : std::span(discarded.emplace_back(says.bytes)),
        wanted.on);
    std::deque<std::size_t>& queue = queues[{wanted.peer, wanted.on}];
    queue.pop_front();
    if (!queue.empty()) {
      await(queue.front());
    }
  }
  post.wait();
  for (std::size_t i = 0; i < expected.size(); ++i) {
    check_envelope(expected[i], came[i], processes.rank());
  }
}

}  // namespace sharded::detail
