#include "mpi/peer_messages.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

namespace sharded::detail {
namespace {

/// The same in every process, unlike the address of a `type_info`.
std::uint64_t hash_of(const erased_fold& fold) noexcept {
  return fold.identity == nullptr ? 0 : std::hash<std::string_view>()(fold.identity->name());
}

void check_buffers(const peer_buffers& all, std::size_t rank) {
  const auto to_itself = [rank](const peer_buffer& next) { return next.peer == rank; };
  if (std::ranges::count_if(all.sends, to_itself) !=
      std::ranges::count_if(all.receives, to_itself)) {
    refuse("send", "rank ", rank,
           " has a message to or from itself with no match; pair them in one group guard");
  }
  std::vector<rank_use> uses;
  const auto use = [&](const peer_buffer& next, access_mode mode) {
    uses.push_back({next.memory, mode, rank, next.call->site().label});
  };
  for (const peer_buffer& next : all.sends) {
    if (!next.call->fold().make || next.memory.data != next.call->received_from(0).data) {
      use(next, access_mode::read);
    }
  }
  for (const peer_buffer& next : all.receives) {
    if (next.call->fold().make ? next.peer == 0 : !next.is_in_place()) {
      use(next, access_mode::write);
    }
  }
  if (const std::optional<clash> found = find_clash(std::move(uses))) {
    refuse(found->writer.verb, "what rank ", found->writer.rank,
           " receives overlaps a buffer of another call, its ", found->other.verb,
           "; the calls in a guard have no order, so make these in separate guards");
  }
}

}  // namespace

bool is_message(const rank_call& call) noexcept {
  return call.flow() == verb_flow::to_peer || call.flow() == verb_flow::from_peer;
}

bool peer_buffer::is_local() const noexcept {
  return peer == call->rank() && !is_message(*call);
}

bool peer_buffer::is_in_place() const noexcept {
  return is_local() && memory.data == call->sent_to(peer).data;
}

message peer_buffer::described() const {
  const bool is_direct = is_message(*call);
  message_header header{
      .root = is_direct ? 0 : call->root(), .fold = hash_of(call->fold()), .bytes = memory.bytes};
  (is_direct ? "recv" : call->site().label).copy(header.verb.data(), header.verb.size() - 1);
  return {peer, is_direct ? channel::point_to_point : channel::collective, header, {}};
}

peer_buffers buffers_of(std::span<const rank_call> calls, std::size_t ranks) {
  peer_buffers all;
  for (const rank_call& call : calls) {
    const std::size_t first = is_message(call) ? call.root() : 0;
    for (std::size_t peer = first; peer < (is_message(call) ? first + 1 : ranks); ++peer) {
      if (call.flow() != verb_flow::from_peer) {
        all.sends.push_back({&call, peer, call.sent_to(peer)});
      }
      if (call.flow() != verb_flow::to_peer) {
        all.receives.push_back({&call, peer, call.received_from(peer)});
      }
    }
  }
  check_buffers(all, calls.front().rank());
  return all;
}

void check_own_parts(std::span<const rank_call> calls) {
  for (const rank_call& call : calls) {
    if (!is_message(call)) {
      call.check_delivery(call);
    }
  }
}

}  // namespace sharded::detail
