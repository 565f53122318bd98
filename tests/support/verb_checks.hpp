#pragma once

#include <sharded/algorithm/fill.hpp>

#include "tests/support/data.hpp"
#include "tests/support/local_ranks.hpp"
#include "tests/support/verb_cases.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

// The verb tests, for any communicator that has every verb.
namespace sharded::test {

/// Drawn verbs, with their buffers on the local ranks.
template <communicator Comm>
class verb_trial {
 public:
  verb_trial(const local_ranks<Comm>& ranks, const std::vector<verb>& verbs, std::uint64_t seed)
      : ranks_(&ranks), random_(seed) {
    for (const verb kind : verbs) {
      const verb_case call = draw_verb_case(kind, ranks.world(), random_);
      entries_.push_back({call, ranks.own(call.sent), ranks.own(call.before),
                          ranks.allocate(call.sent), ranks.allocate(call.before)});
    }
  }

  /// Enqueues the uploads, and does not wait for them.
  void load() {
    for (entry& next : entries_) {
      next.send.copy_from_host(next.own_sent, blocking::no);
      next.recv.copy_from_host(next.own_before, blocking::no);
    }
  }

  /// Makes all calls in one guard. Ranks take turns at random, and each puts its collectives, sends
  /// and receives in an order of its own.
  void post() {
    std::vector<std::size_t> turns;
    std::vector<std::vector<pending>> calls;
    for (std::size_t local = 0; local < ranks_->count(); ++local) {
      calls.push_back(calls_of(ranks_->rank(local)));
      turns.insert(turns.end(), calls.back().size(), local);
    }
    std::ranges::shuffle(turns, random_);
    std::vector<std::size_t> made(calls.size());
    with_group_guard(ranks_->communicators.back(), [&](guard_type& guard) {
      for (const std::size_t local : turns) {
        post(guard, local, calls[local][made[local]++]);
      }
    });
  }

  /// It first overwrites what was sent, which is a hazard unless the senders have waited.
  [[nodiscard]] bool right() {
    for (entry& next : entries_) {
      fill(*ranks_->group, next.send, 0, blocking::no);
    }
    return std::ranges::all_of(entries_, [this](const entry& next) {
      return same_bits(next.recv.to_host(), ranks_->own(next.call.after));
    });
  }

 private:
  using guard_type = typename Comm::group_guard_type;
  enum class role : std::uint8_t { collective, sender, receiver };

  struct entry {
    verb_case call;
    std::vector<float> own_sent;
    std::vector<float> own_before;
    sharded_array<float> send;
    sharded_array<float> recv;
  };
  struct pending {
    entry* of;
    role as;
  };

  std::vector<pending> calls_of(std::size_t rank) {
    std::array roles{role::collective, role::sender, role::receiver};
    std::ranges::shuffle(roles, random_);
    std::vector<pending> calls;
    for (const role as : roles) {
      for (entry& next : entries_) {
        const std::size_t actor = as == role::sender ? next.call.sender : next.call.root;
        if (next.call.kind == verb::message ? as != role::collective && rank == actor
                                            : as == role::collective) {
          calls.push_back({&next, as});
        }
      }
    }
    return calls;
  }

  void post(guard_type& guard, std::size_t local, const pending& next) const {
    const Comm& comm = ranks_->communicators[local];
    const stream& on = ranks_->environments[local].stream();
    const std::size_t rank = ranks_->rank(local);
    const verb_case& call = next.of->call;
    float* const recv = next.of->recv.shard(local).data;
    const float* const send =
        call.in_place[rank] ? recv + *call.in_place[rank] : next.of->send.shard(local).data;
    const std::size_t own = call.sent[rank].size();
    const std::size_t* const counts = call.recv_counts[rank].data();
    const std::size_t* const displs = call.recv_displs[rank].data();
    const auto root = static_cast<int>(call.root);
    switch (call.kind) {
      case verb::message:
        return next.as == role::sender
                   ? comm.send(guard, send, own, root, on)
                   : comm.recv(guard, recv, call.count, static_cast<int>(call.sender), on);
      case verb::all_reduce:
        return comm.all_reduce(guard, send, recv, own, std::plus<>(), on);
      case verb::reduce:
        return comm.reduce(guard, send, recv, own, std::plus<>(), root, on);
      case verb::broadcast:
        return comm.broadcast(guard, send, recv, own, root, on);
      case verb::all_gather:
        return comm.all_gather(guard, send, recv, own, on);
      case verb::gather:
        return comm.gather(guard, send, recv, own, root, on);
      case verb::all_gather_v:
        return comm.all_gather_v(guard, send, own, recv, counts, displs, on);
      case verb::gather_v:
        return comm.gather_v(guard, send, own, recv, counts, displs, root, on);
      case verb::all_to_all:
        return comm.all_to_all(guard, send, recv, call.count, on);
      case verb::all_to_all_v:
        return comm.all_to_all_v(guard, send, call.send_counts[rank].data(),
                                 call.send_displs[rank].data(), recv, counts, displs, on);
    }
  }

  const local_ranks<Comm>* ranks_;
  std::mt19937_64 random_;
  std::vector<entry> entries_;
};

/// Whether these verbs, in one guard, give what the model does.
template <communicator Comm>
[[nodiscard]] bool verbs_match(const local_ranks<Comm>& ranks, const std::vector<verb>& verbs,
                               std::uint64_t seed) {
  verb_trial<Comm> trial(ranks, verbs, seed);
  trial.load();
  trial.post();
  return trial.right();
}

}  // namespace sharded::test
