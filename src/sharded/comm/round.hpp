#pragma once

#include <sharded/comm/rank_call.hpp>
#include <sharded/places/batch.hpp>

#include <span>

// Turns matched calls into work. Each call's stream comes after everything that was on the streams
// of the calls it is matched with, and before whatever they enqueue next. Nothing waits on the host
// or allocates.
namespace sharded::detail {

struct delivery {
  const rank_call* sender;
  const rank_call* receiver;
};

/// The fold of the terms into each target, as one kernel on the leader's stream. With more terms
/// than that takes, the leader's result carries the fold from pass to pass.
void add_fold(batch& work, const rank_call& leader, std::span<const region> terms,
              std::span<const region> targets);

/// Throws now what a later round would if only some of the calls' streams are capturing.
void check_same_capture(std::span<const rank_call* const> calls);

/// A copy for each delivery, on the receiver's stream.
void enqueue_deliveries(std::span<const delivery> deliveries);

/// The call of each rank, in rank order.
void enqueue_collective(std::span<const rank_call* const> calls);

}  // namespace sharded::detail
