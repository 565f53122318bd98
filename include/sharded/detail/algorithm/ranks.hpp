#pragma once

#include <sharded/algorithm/bind_engine.hpp>
#include <sharded/array/layout.hpp>
#include <sharded/comm/communicator.hpp>
#include <sharded/comm/concepts.hpp>
#include <sharded/detail/array/raw_array.hpp>
#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/rank_totals.hpp>
#include <sharded/detail/kernels/reduction.hpp>
#include <sharded/detail/kernels/workspace.hpp>
#include <sharded/detail/runtime/batch.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <iterator>
#include <memory>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

namespace sharded::detail {

/// A stream, and where the temporaries of its work come from.
struct exec_env {
  stream on;
  std::function<temp_buffer(std::size_t count, element_type type)> allocate;
};

/// Over a memory resource. A failure to free is left for `place_group::check`.
[[nodiscard]] exec_env make_exec_env(
    const stream& on, std::string_view call,
    const std::function<void*(std::size_t bytes, std::size_t alignment)>& allocate,
    const std::function<void(void*, std::size_t bytes, std::size_t alignment)>& deallocate);

/// The bytes of `workspace` that a task needs. Throws if the backend cannot run it.
[[nodiscard]] std::size_t measure_workspace(
    const stream& on, const origin& from,
    const std::function<task_entries(const workspace&)>& make);

/// A rank whose calls this thread makes.
struct rank_context {
  std::size_t rank;
  exec_env at;
};

struct rank_message {
  std::size_t member;
  std::size_t peer;  ///< A rank.
  region memory;
};

/// The ranks of one call of a rank algorithm, without the types of their communicators and
/// environments. All that passes between ranks goes through `exchange` and `all_gather`, since a
/// rank that is not a member may be in another process.
struct local_ranks {
  origin site;
  std::size_t size = 0;  ///< All ranks, members or not.
  std::vector<rank_context> members{};
  /// Enqueues the messages in one guard.
  std::function<void(std::span<const rank_message> sends, std::span<const rank_message> receives)>
      exchange{};
  /// `all_gather` by the verb. Unset if the communicator has none.
  std::function<void(std::span<const temp_buffer> tables)> gather_verb{};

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
    return internals::group(members.front().at.on);
  }
  /// For each member, a table with a row of `count` elements for each rank.
  [[nodiscard]] std::vector<temp_buffer> allocate_tables(std::size_t count,
                                                         element_type type) const;
  [[nodiscard]] region row(const temp_buffer& table, std::size_t rank) const noexcept {
    const std::size_t bytes = table.memory.bytes / size;
    return table.memory.part(rank * bytes, bytes);
  }
  /// Fills in each member's table, from the row that each rank has written in its own.
  void all_gather(std::span<const temp_buffer> tables) const;
};

// The arguments of the rank algorithms: parallel ranges with an entry for each local rank, in any
// order. The elements of all ranks, in rank order, are one sequence. Every rank makes the call,
// also one that has no elements.

/// Other kinds of device know no group, and other iterators no shard.
template <class Device>
[[nodiscard]] const group_state* group_of_device(const Device& device) noexcept {
  if constexpr (std::same_as<Device, place_device>) {
    return internals::group(device);
  } else {
    return nullptr;
  }
}
template <class Iterator>
[[nodiscard]] region shard_of(const Iterator& /*iterator*/) noexcept {
  return {};
}
template <class T>
[[nodiscard]] region shard_of(const shard_iterator<T>& iterator) noexcept {
  return internals::raw(iterator);
}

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
[[nodiscard]] exec_env exec_env_of(const Environments& environments, std::size_t index,
                                   std::string_view call) {
  const stream on = stream_of(environments, index);
  return make_exec_env(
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
[[nodiscard]] local_ranks make_local_ranks(const Comms& comms, const Environments& environments,
                                           const origin& site) {
  using comm_type = entry_t<Comms>;
  if (std::ranges::size(environments) != std::ranges::size(comms)) {
    refuse(site.label, "there are ", std::ranges::size(environments), " environments for ",
           std::ranges::size(comms), " communicators; give one for each");
  }
  local_ranks ranks{.site = site};
  for (std::size_t i = 0; i < std::ranges::size(comms); ++i) {
    ranks.size = static_cast<std::size_t>(entry(comms, 0).size());
    ranks.members.push_back({static_cast<std::size_t>(entry(comms, i).rank()),
                             exec_env_of(environments, i, site.label)});
  }
  ranks.check();
  for (std::size_t i = 0; i < ranks.members.size(); ++i) {
    ranks.check_communicator(i, group_of_device(entry(comms, i).logical_device()));
  }
  ranks.exchange = [&](std::span<const rank_message> sends,
                       std::span<const rank_message> receives) {
    with_group_guard(entry(comms, 0), [&](guard_of<comm_type>& guard) {
      for (const rank_message& next : sends) {
        entry(comms, next.member)
            .send(guard, next.memory.as<const void>(), next.memory.bytes,
                  static_cast<int>(next.peer), stream_of(environments, next.member));
      }
      for (const rank_message& next : receives) {
        entry(comms, next.member)
            .recv(guard, next.memory.as<void>(), next.memory.bytes, static_cast<int>(next.peer),
                  stream_of(environments, next.member));
      }
    });
  };
  if constexpr (has_all_gather<comm_type>) {
    ranks.gather_verb = [&](std::span<const temp_buffer> tables) {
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
[[nodiscard]] std::vector<region> operands_of(const local_ranks& ranks, std::string_view name,
                                              const Iterators& iterators, const Sizes& sizes) {
  ranks.check_length(name, std::ranges::size(iterators));
  ranks.check_length("sizes", std::ranges::size(sizes));
  std::vector<region> operands;
  for (std::size_t i = 0; i < ranks.members.size(); ++i) {
    const entry_t<Iterators>& first = entry(iterators, i);
    operands.push_back(ranks.operand(i, std::to_address(first),
                                     static_cast<std::size_t>(entry(sizes, i)),
                                     sizeof(pointee_t<Iterators>), shard_of(first)));
  }
  return operands;
}

// The first stage of the rank algorithms' reduce and scans: each rank totals its own elements.

/// The tasks of one call, with its operator and initial value.
struct total_kernels {
  std::size_t input_bytes;
  element_type value;
  element_type node;
  element_type total;
  unsigned first_levels;  ///< For `plan_passes`.
  unsigned later_levels;
  std::function<task_entries(const region& in, const subtree_cover&, const region& nodes,
                             const region& partials)>
      subtrees;
  std::function<task_entries(const region& nodes, const region& out)> root;
  std::function<task_entries(const prefix_request&)> prefix;
};

/// For each member, a table of `rank_total`s in which its own row has been enqueued.
[[nodiscard]] std::vector<temp_buffer> enqueue_totals(const local_ranks& ranks,
                                                      std::span<const region> inputs,
                                                      const total_kernels& kernels);

/// The operator that kernels are given. Sums of numbers wrap, and are never fused.
template <class T, class Op>
[[nodiscard]] const auto& kernel_operator(const Op& op) noexcept {
  if constexpr (number<T> && standard_operator<Op, std::plus, T>) {
    static constexpr add_numbers add{};
    return add;
  } else {
    return op;
  }
}

inline namespace SHARDED_COMPILER_MODE {

/// The result borrows `op`, and `init`, which may be null.
template <class In, class T, class Op>
[[nodiscard]] total_kernels make_total_kernels(const Op& op, const T* init) {
  using leaves = cursors<element_cursor<access_mode::read, In>>;
  using node = subtree_value<T>;
  const auto subtrees = [&op](const region& in, const subtree_cover& cover, const region& nodes,
                              const region& partials) {
    return make_entries(subtrees_kernel<T, T, leaves, pass_through, Op>{
        0, in.bytes / sizeof(In), cover, nodes.as<node>(), partials.as<T>(),
        leaves{{{in.as<In>()}}}, pass_through{}, op});
  };
  const auto root = [&op](const region& nodes, const region& out) {
    return make_entries(rank_total_kernel<T, Op>{nodes.as<node>(), nodes.bytes / sizeof(node),
                                                 out.as<rank_total<T>>(), op});
  };
  const auto prefix = [&op, init](const prefix_request& request) {
    rank_total<T> first{};
    if (init != nullptr) {
      first.set(*init);
    }
    return make_index_entries(1, rank_prefix_body<T, Op>{request, first, {op}});
  };
  return {.input_bytes = sizeof(In),
          .value = element_type::of<T>(),
          .node = element_type::of<node>(),
          .total = element_type::of<rank_total<T>>(),
          .first_levels = pass_levels<leaves, T>,
          .later_levels = pass_levels<cursors<element_cursor<access_mode::read, T>>, T>,
          .subtrees = subtrees,
          .root = root,
          .prefix = prefix};
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
