#include "mpi/direct_transport.hpp"

#include <sharded/detail/core/checks.hpp>

#include "algorithm/temporaries.hpp"
#include "comm/fence.hpp"
#include "mpi/peer_messages.hpp"
#include "runtime/group_state.hpp"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <optional>
#include <utility>

namespace sharded::detail {
namespace {

struct direct_rank {
  std::shared_ptr<const process_set> processes;
  std::shared_ptr<message_link> link;
  /// A handle of its own to the group, whose pool holds the terms of a fold.
  place_group places;
  /// The library's own messages outside captures, for each peer.
  std::vector<std::uint64_t> sent = std::vector<std::uint64_t>(processes->size());
  std::vector<std::uint64_t> received = sent;
};

void count_messages(std::span<const peer_buffer> side, std::span<std::uint64_t> counts) noexcept {
  for (const peer_buffer& next : side) {
    counts[next.peer] += next.memory.bytes != 0 ? 1 : 0;
  }
}

/// Gives each receive the size of what will really come, and returns the first disagreement.
std::exception_ptr compare_with_peers(const direct_rank& rank, peer_buffers& buffers,
                                      std::string_view call) {
  const auto described = [](std::span<const peer_buffer> side,
                            std::span<const std::uint64_t> positions) {
    std::vector<message> messages;
    for (const peer_buffer& next : side) {
      if (!next.is_local()) {
        // The link has one order for all messages, so their headers must too.
        messages.emplace_back(next.described()).on = channel::collective;
        messages.back().header.position = positions[next.peer];
      }
    }
    return messages;
  };
  const std::vector<message> expected = described(buffers.receives, rank.received);
  const std::vector<message_header> headers =
      exchange_headers(*rank.processes, described(buffers.sends, rank.sent), expected, call);
  std::exception_ptr failure;
  for (std::size_t k = 0; peer_buffer& next : buffers.receives) {
    if (!next.is_local()) {
      const auto check = [&] { check_header(expected[k], headers[k], rank.processes->rank()); };
      failure = failure ? failure : quietly(check);
      next.memory.bytes = headers[k++].bytes;
    }
  }
  return failure;
}

class direct_calls final : public call_group {
 public:
  explicit direct_calls(std::shared_ptr<direct_rank> rank) noexcept : rank_(std::move(rank)) {}

  void add(rank_call call) override {
    rank_->link->check(call.on(), call.site().label);
    // The calls of a guard have no order, and the link has one. Collectives go first on all ranks.
    const auto at = is_message(call) ? calls_.end() : std::ranges::find_if(calls_, is_message);
    calls_.insert(at, std::move(call));
  }

  void enqueue() const override {
    if (calls_.empty()) {
      return;
    }
    peer_buffers buffers = buffers_of(calls_, rank_->processes->size());
    std::exception_ptr failure;
    if (!calls_.front().is_agreed()) {
      std::vector<const rank_call*> all;
      std::ranges::transform(calls_, std::back_inserter(all), [](const auto& one) { return &one; });
      check_same_capture(all);
      failure = compare_with_peers(*rank_, buffers, calls_.front().site().label);
      failure = failure ? failure : quietly([&] { check_own_parts(calls_); });
    }
    pass(buffers, !failure);
    // A capture may be given up on one rank alone.
    if (calls_.front().is_agreed() && internals::state(calls_.front().on())->capture().idle()) {
      count_messages(buffers.sends, rank_->sent);
      count_messages(buffers.receives, rank_->received);
    }
    if (failure) {
      std::rethrow_exception(failure);
    }
  }

  [[nodiscard]] std::string callers() const override {
    return calls_.empty() ? "" : concat("rank ", calls_.front().rank());
  }

 private:
  /// Unless the calls are sound, what comes is thrown away.
  void pass(const peer_buffers& buffers, bool are_sound) const {
    const rank_call& first = calls_.front();
    std::optional<scratch> memory;
    std::vector<region> landings;
    for (const peer_buffer& next : buffers.receives) {
      if (next.memory.bytes == 0 || (are_sound && !next.call->fold().make)) {
        landings.push_back(next.memory);
        continue;
      }
      if (!memory) {
        memory.emplace(rank_->places, first.site(), std::span<const piece>());
      }
      landings.push_back(memory->take(first.on().place(), next.memory.bytes));
    }
    enqueue_messages(buffers, landings);
    if (are_sound) {
      enqueue_own_work(buffers.receives, landings);
    }
  }

  /// One task, on the first call's stream.
  void enqueue_messages(const peer_buffers& buffers, std::span<const region> landings) const {
    const rank_call& first = calls_.front();
    batch work(internals::group(first.on()), first.site());
    step& task = work.add(first.on()).keeps(rank_);
    message_group messages;
    for (const peer_buffer& next : buffers.sends) {
      if (!next.is_local() && next.memory.bytes != 0) {
        messages.sends.push_back({next.peer, {next.memory.data, next.memory.bytes}});
        task.reads(next.memory);
      }
    }
    for (std::size_t k = 0; k < landings.size(); ++k) {
      if (const peer_buffer& next = buffers.receives[k];
          !next.is_local() && landings[k].bytes != 0) {
        messages.receives.push_back({next.peer, {landings[k].data, landings[k].bytes}});
        task.writes(landings[k]);
      }
    }
    if (messages.sends.empty() && messages.receives.empty()) {
      return;
    }
    task.runs(rank_->link->pass(std::move(messages)));
    fence order;
    for (const rank_call& call : calls_) {
      order.add(first.on(), call.on());
    }
    order.run(work);
  }

  /// The copies of a collective's own part, and the folds.
  void enqueue_own_work(std::span<const peer_buffer> receives,
                        std::span<const region> landings) const {
    batch work(internals::group(calls_.front().on()), calls_.front().site());
    const std::size_t ranks = rank_->processes->size();
    for (std::size_t k = 0; k < receives.size(); ++k) {
      const peer_buffer& next = receives[k];
      if (!next.is_local() || next.memory.bytes == 0) {
        continue;
      }
      if (const region own = next.call->sent_to(next.peer); own.data != landings[k].data) {
        work.copy(next.call->on(), copy_kind::place_to_place, landings[k], own);
      }
      if (next.call->fold().make) {
        add_fold(work, *next.call, landings.subspan(k - next.peer, ranks), {&next.memory, 1});
      }
    }
    work.run(blocking::no);
  }

  std::shared_ptr<direct_rank> rank_;
  std::vector<rank_call> calls_;
};

class direct_transport final : public transport {
 public:
  direct_transport(const std::shared_ptr<group_state>& group, std::size_t place,
                   std::shared_ptr<const process_set> processes, std::shared_ptr<message_link> link)
      : transport(group, std::vector(processes->size(), place)),
        rank_(std::make_shared<direct_rank>(direct_rank{std::move(processes), std::move(link),
                                                        internals::make<place_group>(group)})) {}

  [[nodiscard]] std::unique_ptr<call_group> begin_group() const override {
    return std::make_unique<direct_calls>(rank_);
  }
  [[nodiscard]] bool can_capture() const noexcept override { return true; }

 private:
  std::shared_ptr<direct_rank> rank_;
};

}  // namespace

std::shared_ptr<const transport> make_direct_transport(const place_group& group, std::size_t place,
                                                       std::shared_ptr<const process_set> processes,
                                                       std::shared_ptr<message_link> link) {
  return std::make_shared<const direct_transport>(internals::state(group).shared_from_this(), place,
                                                  std::move(processes), std::move(link));
}

}  // namespace sharded::detail
