#pragma once

#include "comm/transport.hpp"
#include "mpi/messages.hpp"

#include <cstddef>
#include <span>
#include <vector>

namespace sharded::detail {

/// Whether it is a send or a receive.
[[nodiscard]] bool is_message(const rank_call& call) noexcept;

/// What passes between a call and one rank.
struct peer_buffer {
  const rank_call* call;
  std::size_t peer;
  region memory;

  /// Whether it is a collective's own part, which needs no message.
  [[nodiscard]] bool is_local() const noexcept;
  /// Of one that is received: whether that part is already where it belongs.
  [[nodiscard]] bool is_in_place() const noexcept;
  /// With no contents.
  [[nodiscard]] message described() const;
};

/// All that the calls of a guard send and receive. A collective has a buffer for each rank on both
/// sides. It is empty if the verb does not join the two, and they still learn if they disagree.
struct peer_buffers {
  std::vector<peer_buffer> sends{};
  std::vector<peer_buffer> receives{};
};

/// Refuses what `places_communicator` would, and one process can see.
[[nodiscard]] peer_buffers buffers_of(std::span<const rank_call> calls, std::size_t ranks);

/// Refuses a collective that sends itself another amount than it expects. Call it only after the
/// messages have passed, so that no other rank waits for this one.
void check_own_parts(std::span<const rank_call> calls);

}  // namespace sharded::detail
