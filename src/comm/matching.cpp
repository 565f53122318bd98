#include "comm/matching.hpp"

#include <sharded/detail/core/checks.hpp>

#include "comm/transport.hpp"

#include <algorithm>
#include <set>

namespace sharded::detail {
namespace {

std::string name_ranks(const std::set<std::size_t>& ranks) {
  std::string text;
  for (const std::size_t rank : ranks) {
    text += concat(text.empty() ? "rank " : ", rank ", rank);
  }
  return text;
}

/// The memory that the collectives and messages of one guard use.
class guard_uses {
 public:
  void add_collective(std::span<const rank_call* const> calls) {
    for (const rank_call* receiver : calls) {
      if (receiver->fold().make) {
        add_fold(*receiver);
        continue;
      }
      for (const rank_call* sender : calls) {
        add_copy(*sender, *receiver);
      }
    }
    ++transfer_;
  }

  void add_message(const delivery& message) {
    add_copy(*message.sender, *message.receiver);
    ++transfer_;
  }

  /// Refuses a write that overlaps any other use.
  void check_apart() && {
    const std::optional<clash> found = find_clash(std::move(uses_));
    if (!found) {
      return;
    }
    const auto& [writer, other] = *found;
    if (writer.transfer == other.transfer) {
      refuse(writer.verb, "what rank ", writer.rank, " receives overlaps a buffer of rank ",
             other.rank, "; give each rank its own");
    }
    refuse(writer.verb, "what rank ", writer.rank,
           " receives overlaps a buffer of another call, the ", other.verb, " of rank ", other.rank,
           "; the calls in a guard have no order, so make these in separate guards");
  }

 private:
  void add(const rank_call& call, const region& memory, access_mode mode) {
    if (memory.bytes != 0) {
      uses_.push_back({memory, mode, call.rank(), call.site().label, transfer_});
    }
  }

  void add_fold(const rank_call& call) {
    const region term = call.sent_to(call.root());
    const region result = call.received_from(0);
    add(call, result, access_mode::write);
    if (term.data != result.data) {
      add(call, term, access_mode::read);
    }
  }

  /// A copy in place writes nothing.
  void add_copy(const rank_call& sender, const rank_call& receiver) {
    const region from = sender.sent_to(receiver.rank());
    const region to = receiver.received_from(sender.rank());
    add(sender, from, access_mode::read);
    if (from.data != to.data) {
      add(receiver, to, access_mode::write);
    }
  }

  std::vector<rank_use> uses_;
  std::size_t transfer_ = 0;
};

}  // namespace

void call_matcher::add(rank_call call) {
  if (call.flow() == verb_flow::to_peer || call.flow() == verb_flow::from_peer) {
    add_message(std::move(call));
  } else {
    add_collective(std::move(call));
  }
}

void call_matcher::add_collective(rank_call call) {
  std::vector<rank_call>& own = collectives_[call.rank()];
  call.check_delivery(call);
  for (const std::vector<rank_call>& calls : collectives_) {
    if (own.size() < calls.size()) {
      call.check_agreement(calls[own.size()]);
    }
  }
  own.push_back(std::move(call));
}

void call_matcher::add_message(rank_call call) {
  const bool sends = call.flow() == verb_flow::to_peer;
  channel& pair =
      channels_[sends ? std::pair(call.rank(), call.root()) : std::pair(call.root(), call.rank())];
  std::vector<rank_call>& own = sends ? pair.sends : pair.receives;
  const std::vector<rank_call>& other = sends ? pair.receives : pair.sends;
  if (own.size() < other.size()) {
    const rank_call& sender = sends ? call : other[own.size()];
    const rank_call& receiver = sends ? other[own.size()] : call;
    sender.check_delivery(receiver);
    const region from = sender.sent_to(receiver.rank());
    const region to = receiver.received_from(sender.rank());
    if (from.data != to.data && overlap(from, to)) {
      refuse(call.site().label, "what rank ", sender.rank(), " sends overlaps where rank ",
             receiver.rank(), " receives it; keep them apart");
    }
  }
  own.push_back(std::move(call));
}

void call_matcher::check_complete() const {
  const auto length = [](const std::vector<rank_call>& calls) { return calls.size(); };
  const std::size_t complete = std::ranges::min_element(collectives_, {}, length)->size();
  std::set<std::size_t> present;
  std::set<std::size_t> absent;
  for (std::size_t rank = 0; rank < collectives_.size(); ++rank) {
    (collectives_[rank].size() > complete ? present : absent).insert(rank);
  }
  if (!present.empty()) {
    refuse(collectives_[*present.begin()][complete].site().label, "it was called by ",
           name_ranks(present), " but not by ", name_ranks(absent),
           "; call it for every rank in one group guard");
  }
  for (const auto& [ends, pair] : channels_) {
    if (pair.sends.size() != pair.receives.size()) {
      refuse(pair.sends.size() > pair.receives.size() ? "send" : "recv", "rank ", ends.first,
             " made ", pair.sends.size(), " sends to rank ", ends.second, ", which made ",
             pair.receives.size(), " receives from it; pair them in one group guard");
    }
  }
}

void call_matcher::enqueue() const {
  check_complete();
  guard_uses uses;
  std::vector<std::vector<const rank_call*>> rounds(collectives_.front().size());
  for (std::size_t turn = 0; turn < rounds.size(); ++turn) {
    for (const std::vector<rank_call>& of_rank : collectives_) {
      rounds[turn].push_back(&of_rank[turn]);
    }
    uses.add_collective(rounds[turn]);
  }
  std::vector<delivery> deliveries;
  for (const auto& [ends, pair] : channels_) {
    for (std::size_t turn = 0; turn < pair.sends.size(); ++turn) {
      deliveries.push_back({&pair.sends[turn], &pair.receives[turn]});
      uses.add_message(deliveries.back());
    }
  }
  std::move(uses).check_apart();
  check_same_capture(all_calls());
  for (const std::vector<const rank_call*>& calls : rounds) {
    enqueue_collective(calls);
  }
  enqueue_deliveries(deliveries);
}

std::vector<const rank_call*> call_matcher::all_calls() const {
  std::vector<const rank_call*> all;
  const auto append = [&all](const std::vector<rank_call>& calls) {
    for (const rank_call& call : calls) {
      all.push_back(&call);
    }
  };
  std::ranges::for_each(collectives_, append);
  for (const auto& [ends, pair] : channels_) {
    append(pair.sends);
    append(pair.receives);
  }
  return all;
}

std::string call_matcher::callers() const {
  std::set<std::size_t> ranks;
  for (const rank_call* call : all_calls()) {
    ranks.insert(call->rank());
  }
  return name_ranks(ranks);
}

}  // namespace sharded::detail
