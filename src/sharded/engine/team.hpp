#pragma once

#include <sharded/engine/workplace.hpp>
#include <sharded/places/batch.hpp>

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace sharded::detail {

/// A rank whose calls this thread makes.
struct team_member {
  std::size_t rank;
  workplace at;
};

struct message {
  std::size_t member;
  std::size_t peer;  ///< A rank.
  region memory;
};

/// The ranks of one engine call, without the types of their communicators and environments. All
/// that passes between ranks goes through `exchange` and `all_gather`, since a rank that is not a
/// member may be in another process.
struct team {
  origin site;
  std::size_t size = 0;  ///< All ranks, members or not.
  std::vector<team_member> members{};
  /// Enqueues the messages in one guard.
  std::function<void(std::span<const message> sends, std::span<const message> receives)> exchange{};
  /// `all_gather` by the verb. Unset if the communicator has none.
  std::function<void(std::span<const lease> tables)> gather_verb{};

  /// Refuses no members, a rank that is repeated or out of range, and streams that are of
  /// several groups or not all in the same capture.
  void check() const;
  /// Refuses a communicator that is of a group, but not of the streams'.
  void check_communicator(std::size_t member, const group_state* owner) const;
  /// Refuses a range that does not have an entry for each member.
  void check_length(std::string_view name, std::size_t length) const;
  /// `count` elements at `first`, for a member. `shard` is empty unless they should lie in one.
  [[nodiscard]] region operand(std::size_t member, const void* first, std::size_t count,
                               std::size_t element_bytes, const region& shard) const;
  /// Refuses a member's output that overlaps its input without being the very same elements.
  void check_apart(std::span<const region> inputs, std::span<const region> outputs) const;

  [[nodiscard]] group_state& group() const noexcept {
    return stream_access::group(members.front().at.on);
  }
  /// For each member, a table with a row of `count` elements for each rank.
  [[nodiscard]] std::vector<lease> allocate_tables(std::size_t count, element_type type) const;
  [[nodiscard]] region row(const lease& table, std::size_t rank) const noexcept {
    const std::size_t bytes = table.memory.bytes / size;
    return table.memory.part(rank * bytes, bytes);
  }
  /// Fills in each member's table, from the row that each rank has written in its own.
  void all_gather(std::span<const lease> tables) const;
};

}  // namespace sharded::detail
