#include "sim/handles.hpp"

namespace sharded::detail::simulated {

void sim_watch::copied(std::span<const std::span<const std::byte>> original,
                       const std::function<bool()>& is_replaced, const origin& from) {
  std::vector<interval> ranges;
  for (const std::span<const std::byte> part : original) {
    ranges.push_back({address_of(part.data()), address_of(part.data()) + part.size()});
  }
  now_or_at_launch(from, [owner = owner_, slot = original_, ranges, is_replaced, from] {
    *slot = owner->watch(ranges, is_replaced, from);
  });
}

void sim_watch::check(const origin& use) const {
  now_or_at_launch(use, [owner = owner_, slot = original_, use] {
    if (*slot) {
      owner->check_unchanged(**slot, use);
    }
  });
}

void sim_watch::now_or_at_launch(const origin& from, std::function<void()> call) const {
  const lock held(*mutex_);
  if (stream_->captured.capturing()) {
    stream_->captured.add_note(from.label, std::move(call));
  } else {
    call();
  }
}

sim_graph::~sim_graph() {
  const lock held(*mutex_);
  const vector_clock& last = graph_->last_launch().order;
  if (!graph_->program().tokens.empty() && !last.seen_by_host()) {
    lingering_->push_back({.last_launch = last, .tokens = graph_->program().tokens});
  }
  graph_.reset();
}

}  // namespace sharded::detail::simulated
