#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/batch.hpp>

#include "comm/transport.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <utility>

namespace sharded::detail {

std::optional<clash> find_clash(std::vector<rank_use> uses) {
  std::erase_if(uses, [](const rank_use& use) { return use.memory.bytes == 0; });
  std::ranges::sort(uses, {}, [](const rank_use& use) { return use.memory.data; });
  const auto end = [](const rank_use& use) { return use.memory.data + use.memory.bytes; };
  // Of the uses so far, those that reach furthest.
  rank_use used;
  rank_use written;
  for (const rank_use& use : uses) {
    if (use.mode == access_mode::write) {
      if (overlap(use.memory, used.memory)) {
        return clash{.writer = use, .other = used};
      }
      written = use;
    } else if (overlap(use.memory, written.memory)) {
      return clash{.writer = written, .other = use};
    }
    used = std::less<>()(end(used), end(use)) ? use : used;
  }
  return std::nullopt;
}

namespace {

region part_for(std::span<const region> parts, std::size_t peer) noexcept {
  return parts.empty() ? region() : parts[parts.size() == 1 ? 0 : peer];
}

std::string amount(const region& part, std::size_t element_bytes) {
  return element_bytes == 1
             ? concat(part.bytes, " bytes")
             : concat(part.bytes / element_bytes, " elements of ", element_bytes, " bytes");
}

}  // namespace

rank_call::rank_call(const verb_request& request, std::size_t rank, std::size_t ranks,
                     const stream& on, std::source_location where)
    : from_{.label = request.name, .where = where},
      on_(on),
      rank_(rank),
      root_(static_cast<std::size_t>(request.root)),
      flow_(request.flow),
      element_bytes_(request.element_bytes),
      fold_(request.fold) {
  if (root_ >= ranks) {
    const bool rooted = flow_ == verb_flow::to_root || flow_ == verb_flow::from_root;
    refuse(from_.label, "rank ", rank, " names ", rooted ? "root " : "peer ", request.root,
           "; use a rank from 0 to ", ranks - 1);
  }
  if (flow_ != verb_flow::from_peer && (flow_ != verb_flow::from_root || rank == root_)) {
    sent_ = cut(request.send, "send", ranks);
  }
  if (flow_ != verb_flow::to_peer && (flow_ != verb_flow::to_root || rank == root_)) {
    received_ = cut(request.recv, "receive", ranks);
  }
  check_overlap();
  if (fold_.make) {  // The other verbs are copies, which fail without harm.
    check_reach(on, sent_to(root_), from_);
    check_reach(on, received_from(0), from_);
  }
  // The passes of a wide fold would overwrite this root's own term before they reach it.
  if (const region result = received_from(rank);
      fold_.make && rank == root_ && rank >= fold_width && overlap(result, sent_to(rank))) {
    fail(error_code::too_large, from_.label, "rank ", rank,
         " cannot reduce in place; give it a separate result, or use a root below ", fold_width);
  }
}

rank_call::rank_call(const origin& from, const stream& on, std::size_t rank, verb_flow flow,
                     std::size_t peer, std::vector<region> sent,
                     std::vector<region> received) noexcept
    : from_(from),
      on_(on),
      rank_(rank),
      root_(peer),
      flow_(flow),
      element_bytes_(1),
      fold_(),
      sent_(std::move(sent)),
      received_(std::move(received)),
      is_agreed_(true) {}

std::vector<region> rank_call::cut(const verb_buffer& buffer, std::string_view side,
                                   std::size_t ranks) const {
  const bool listed = buffer.shape == buffer_shape::listed;
  for (const rank_counts& list : {buffer.counts, buffer.displs}) {
    const std::size_t length = list.length().value_or(list.data() == nullptr ? 0 : ranks);
    if (listed && length != ranks) {
      refuse(from_.label, "rank ", rank_, " gives ", length, ' ', side,
             " counts or displacements; give one for each of the ", ranks, " ranks");
    }
  }
  const region whole = untracked(static_cast<const std::byte*>(buffer.data), 0);
  std::vector<region> parts(buffer.shape == buffer_shape::whole ? 1 : ranks);
  for (std::size_t peer = 0; peer < parts.size(); ++peer) {
    const std::size_t count = listed ? buffer.counts.data()[peer] : buffer.count;
    if (count == 0) {
      continue;
    }
    const std::size_t first = listed ? buffer.displs.data()[peer] : peer * count;
    const std::array span{checked_bytes(from_.label, first, element_bytes_),
                          checked_bytes(from_.label, count, element_bytes_)};
    static_cast<void>(checked_total(from_.label, span));
    if (buffer.data == nullptr) {
      refuse(from_.label, "the ", side, " buffer of rank ", rank_, " is null, with a count of ",
             count, "; pass allocated memory");
    }
    parts[peer] = whole.part(span[0], span[1]);
  }
  return parts;
}

void rank_call::check_overlap() const {
  const bool in_place = sent_to(rank_).data == received_from(rank_).data;
  std::vector<rank_use> uses;
  uses.reserve(sent_.size() + received_.size());
  for (const region& part : sent_) {
    uses.push_back({part, access_mode::read, rank_});
  }
  for (std::size_t peer = 0; peer < received_.size(); ++peer) {
    if (!in_place || !joins(rank_, rank_) || (received_.size() > 1 && peer != rank_)) {
      uses.push_back({received_[peer], access_mode::write, rank_});
    }
  }
  if (find_clash(std::move(uses))) {
    refuse(from_.label, "what rank ", rank_,
           " receives overlaps what it sends, or another part that it receives; keep them apart, "
           "or, to work in place, make its own part exactly the same elements in both buffers");
  }
}

bool rank_call::joins(std::size_t sender, std::size_t receiver) const noexcept {
  const bool inward = flow_ == verb_flow::to_root || flow_ == verb_flow::to_peer;
  return flow_ == verb_flow::all_pairs || root_ == (inward ? receiver : sender);
}

region rank_call::sent_to(std::size_t peer) const noexcept {
  return joins(rank_, peer) ? part_for(sent_, peer) : region();
}

region rank_call::received_from(std::size_t peer) const noexcept {
  return joins(peer, rank_) ? part_for(received_, peer) : region();
}

void rank_call::check_delivery(const rank_call& receiver) const {
  const region sent = sent_to(receiver.rank_);
  const region expected = receiver.received_from(rank_);
  if (sent.bytes != expected.bytes) {
    refuse(from_.label, "rank ", rank_, " sends ", amount(sent, element_bytes_), " to rank ",
           receiver.rank_, ", which expects ", amount(expected, receiver.element_bytes_),
           "; give both the same count");
  }
}

void rank_call::check_agreement(const rank_call& other) const {
  if (from_.label != other.from_.label) {
    refuse(from_.label, "rank ", rank_, " makes this call where rank ", other.rank_, " calls ",
           other.from_.label, "; make the same collective calls in the same order on every rank");
  }
  if (root_ != other.root_) {
    refuse(from_.label, "rank ", rank_, " names root ", root_, " and rank ", other.rank_,
           " names root ", other.root_, "; give every rank the same root");
  }
  if (fold_.identity != nullptr && *fold_.identity != *other.fold_.identity) {
    refuse(from_.label, "rank ", rank_, " and rank ", other.rank_,
           " differ in their element type or operator; give every rank the same");
  }
  check_delivery(other);
  other.check_delivery(*this);
}

}  // namespace sharded::detail
