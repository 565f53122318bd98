#include <sharded/detail/runtime/batch.hpp>

#include "comm/fence.hpp"
#include "comm/transport.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace sharded::detail {
namespace {

void add_fold_pass(batch& work, const rank_call& leader, std::span<const region> sources,
                   std::span<const region> targets) {
  fold_request request{};
  request.count = sources.front().bytes / leader.element_bytes();
  step& pass = work.add(leader.on());
  for (const region& source : sources) {
    request.sources[request.source_count++] = source.data;
    pass.reads(source);
  }
  for (const region& target : targets) {
    request.targets[request.target_count++] = target.data;
    pass.writes(target);
  }
  pass.runs(leader.fold().make(request));
}

void enqueue_fold(std::span<const rank_call* const> calls) {
  const rank_call& leader = *calls[calls.front()->root()];
  if (leader.received_from(0).bytes == 0) {
    return;
  }
  batch work(internals::group(leader.on()), leader.site());
  fence order;
  std::vector<region> sources;
  std::vector<region> targets;
  for (const rank_call* call : calls) {
    order.add(leader.on(), call->on());
    sources.push_back(call->sent_to(leader.rank()));
    if (const region target = call->received_from(0); target.bytes != 0) {
      targets.push_back(target);
    }
  }
  add_fold(work, leader, sources, targets);
  order.run(work);
}

}  // namespace

void add_fold(batch& work, const rank_call& leader, std::span<const region> terms,
              std::span<const region> targets) {
  const region carried = leader.received_from(0);
  std::vector<region> sources;
  for (const region& term : terms) {
    if (sources.size() == fold_width) {
      add_fold_pass(work, leader, sources, {&carried, 1});
      sources = {carried};
    }
    sources.push_back(term);
  }
  const std::size_t direct = std::min<std::size_t>(targets.size(), fold_width);
  add_fold_pass(work, leader, sources, targets.first(direct));
  for (const region& target : targets.subspan(direct)) {
    work.copy(leader.on(), copy_kind::place_to_place, target, carried);
  }
}

void check_same_capture(std::span<const rank_call* const> calls) {
  if (calls.empty()) {
    return;
  }
  call_streams streams;
  for (const rank_call* call : calls) {
    add_once(streams.used, internals::state(call->on()));
  }
  const rank_call& first = *calls.front();
  const sequencer order(internals::group(first.on()), first.site().label, streams);
}

void enqueue_deliveries(std::span<const delivery> deliveries) {
  if (deliveries.empty()) {
    return;
  }
  const rank_call& first = *deliveries.front().receiver;
  batch work(internals::group(first.on()), first.site());
  fence order;
  for (const auto& [sender, receiver] : deliveries) {
    const region from = sender->sent_to(receiver->rank());
    const region to = receiver->received_from(sender->rank());
    if (from.bytes != 0) {
      order.add(receiver->on(), sender->on());
    }
    if (from.data != to.data) {
      work.copy(receiver->on(), copy_kind::place_to_place, to, from);
    }
  }
  order.run(work);
}

void enqueue_collective(std::span<const rank_call* const> calls) {
  if (calls.front()->fold().make) {
    enqueue_fold(calls);
    return;
  }
  std::vector<delivery> deliveries;
  for (const rank_call* receiver : calls) {
    for (const rank_call* sender : calls) {
      deliveries.push_back({sender, receiver});
    }
  }
  enqueue_deliveries(deliveries);
}

}  // namespace sharded::detail
