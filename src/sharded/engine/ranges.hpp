#pragma once

#include <sharded/array/shard.hpp>
#include <sharded/comm/communicator.hpp>
#include <sharded/comm/logical_device.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/engine/environment.hpp>
#include <sharded/engine/shard_iterator.hpp>
#include <sharded/engine/team.hpp>

#include <concepts>
#include <cstddef>
#include <iterator>
#include <memory>
#include <ranges>
#include <vector>

// The arguments of the engine tier: parallel ranges with an entry for each local rank, in any
// order. The elements of all ranks, in rank order, are one sequence. Every rank makes the call,
// also one that has no elements.
namespace sharded::detail {

template <class Range>
concept rank_range =
    std::ranges::random_access_range<const Range> && std::ranges::sized_range<const Range>;

template <class Range>
using entry_t = std::ranges::range_value_t<const Range>;

/// The element type behind a range of iterators.
template <class Range>
using pointee_t = std::iter_value_t<entry_t<Range>>;

template <class Range>
concept communicator_range = rank_range<Range> && communicator<entry_t<Range>>;

template <class Range>
concept environment_range = rank_range<Range> && rank_environment<entry_t<Range>>;

template <class Range>
concept size_range = rank_range<Range> && std::integral<entry_t<Range>>;

/// Pointers to a place's memory, or `shard_iterator`s.
template <class Range>
concept input_iterators =
    rank_range<Range> && std::contiguous_iterator<entry_t<Range>> && array_value<pointee_t<Range>>;

template <class Range>
concept output_iterators =
    input_iterators<Range> && std::indirectly_writable<entry_t<Range>, const pointee_t<Range>&>;

template <rank_range Range>
[[nodiscard]] decltype(auto) entry(const Range& range, std::size_t index) {
  return std::ranges::begin(
      range)[static_cast<std::ranges::range_difference_t<const Range>>(index)];
}

template <environment_range Environments>
[[nodiscard]] stream stream_of(const Environments& environments, std::size_t index) {
  return entry(environments, index).stream();
}

/// The result borrows the range.
template <environment_range Environments>
[[nodiscard]] workplace workplace_of(const Environments& environments, std::size_t index,
                                     std::string_view call) {
  const stream on = stream_of(environments, index);
  return make_workplace(
      on, call,
      [&environments, index, on](std::size_t bytes, std::size_t alignment) {
        return entry(environments, index).memory_resource().allocate(on, bytes, alignment);
      },
      [&environments, index, on](void* memory, std::size_t bytes, std::size_t alignment) {
        entry(environments, index).memory_resource().deallocate(on, memory, bytes, alignment);
      });
}

/// Calls `post(communicator, guard, member)` for each member, in one guard.
template <communicator_range Comms, class Post>
void post_for_each(const Comms& comms, const Post& post) {
  with_group_guard(entry(comms, 0), [&](guard_of<entry_t<Comms>>& guard) {
    for (std::size_t i = 0; i < std::ranges::size(comms); ++i) {
      post(entry(comms, i), guard, i);
    }
  });
}

/// The result borrows both ranges.
template <communicator_range Comms, environment_range Environments>
[[nodiscard]] team make_team(const Comms& comms, const Environments& environments,
                             const origin& site) {
  using comm_type = entry_t<Comms>;
  if (std::ranges::size(environments) != std::ranges::size(comms)) {
    refuse(site.label, "there are ", std::ranges::size(environments), " environments for ",
           std::ranges::size(comms), " communicators; give one for each");
  }
  team ranks{.site = site};
  for (std::size_t i = 0; i < std::ranges::size(comms); ++i) {
    ranks.size = static_cast<std::size_t>(entry(comms, 0).size());
    ranks.members.push_back({static_cast<std::size_t>(entry(comms, i).rank()),
                             workplace_of(environments, i, site.label)});
  }
  ranks.check();
  for (std::size_t i = 0; i < ranks.members.size(); ++i) {
    ranks.check_communicator(i, device_access::group(entry(comms, i).logical_device()));
  }
  ranks.exchange = [&](std::span<const message> sends, std::span<const message> receives) {
    with_group_guard(entry(comms, 0), [&](guard_of<comm_type>& guard) {
      for (const message& next : sends) {
        entry(comms, next.member)
            .send(guard, next.memory.as<const void>(), next.memory.bytes,
                  static_cast<int>(next.peer), stream_of(environments, next.member));
      }
      for (const message& next : receives) {
        entry(comms, next.member)
            .recv(guard, next.memory.as<void>(), next.memory.bytes, static_cast<int>(next.peer),
                  stream_of(environments, next.member));
      }
    });
  };
  if constexpr (has_all_gather<comm_type>) {
    ranks.gather_verb = [&](std::span<const lease> tables) {
      post_for_each(comms, [&](const comm_type& comm, guard_of<comm_type>& guard, std::size_t i) {
        const region& table = tables[i].memory;
        const std::size_t bytes = table.bytes / static_cast<std::size_t>(comm.size());
        const void* const own = table.data + (static_cast<std::size_t>(comm.rank()) * bytes);
        comm.all_gather(guard, own, table.as<void>(), bytes, stream_of(environments, i));
      });
    };
  }
  return ranks;
}

/// The memory of each member. `name` is the range's.
template <input_iterators Iterators, size_range Sizes>
[[nodiscard]] std::vector<region> operands_of(const team& ranks, std::string_view name,
                                              const Iterators& iterators, const Sizes& sizes) {
  ranks.check_length(name, std::ranges::size(iterators));
  ranks.check_length("sizes", std::ranges::size(sizes));
  std::vector<region> operands;
  for (std::size_t i = 0; i < ranks.members.size(); ++i) {
    const entry_t<Iterators>& first = entry(iterators, i);
    operands.push_back(ranks.operand(i, std::to_address(first),
                                     static_cast<std::size_t>(entry(sizes, i)),
                                     sizeof(pointee_t<Iterators>), iterator_access::shard(first)));
  }
  return operands;
}

}  // namespace sharded::detail
