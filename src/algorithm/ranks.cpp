#include <sharded/algorithm/over_ranks.hpp>
#include <sharded/detail/algorithm/ranks.hpp>
#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/batch.hpp>
#include <sharded/places/memory_resource.hpp>

#include "comm/transport.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

namespace sharded::detail {

exec_env make_exec_env(const stream& on, std::string_view call,
                       const std::function<void*(std::size_t, std::size_t)>& allocate,
                       const std::function<void(void*, std::size_t, std::size_t)>& deallocate) {
  const auto take = [on, call, allocate, deallocate](std::size_t count, element_type type) {
    const std::size_t bytes = checked_bytes(call, count, type.size);
    if (bytes == 0) {
      return temp_buffer();
    }
    const std::size_t alignment =
        std::max(type.alignment, place_memory_resource::default_alignment);
    const auto give_back = [on, deallocate, bytes, alignment](void* taken) {
      internals::group(on).defer(quietly([&] { deallocate(taken, bytes, alignment); }));
    };
    const std::shared_ptr<void> memory(allocate(bytes, alignment), give_back);
    return temp_buffer{{static_cast<std::byte*>(memory.get()), bytes}, memory};
  };
  return {on, take};
}

std::size_t measure_workspace(const stream& on, const origin& from,
                              const std::function<task_entries(const workspace&)>& make) {
  // The question goes through the backend, which makes the right device current. A device entry
  // runs while it is submitted, and a host entry's grid has its answer.
  std::size_t needed = 0;
  task_entries question = make({.needed = &needed, .call = from.label});
  const std::size_t on_host = std::exchange(question.grid, {}).workspace_bytes;
  question.host = [](const host_launch& /*launch*/) {};
  batch ask(internals::group(on), from);
  ask.add(on, std::move(question));
  ask.run(blocking::no);
  return ask.wants() == wanted_entries::device ? needed : on_host;
}

void local_ranks::check() const {
  if (members.empty()) {
    refuse(site.label, "the range of communicators is empty; give one for each local rank");
  }
  std::set<std::size_t> seen;
  call_streams streams;
  for (const rank_context& member : members) {
    if (member.rank >= size || !seen.insert(member.rank).second) {
      refuse(site.label, "rank ", member.rank, " is repeated, or is not one of ", size,
             "; give each local communicator of one set once");
    }
    if (&internals::group(member.at.on) != &group()) {
      refuse(site.label, "the stream of rank ", member.rank,
             " belongs to another place_group; use streams of one group");
    }
    add_once(streams.used, internals::state(member.at.on));
  }
  const sequencer order(group(), site.label, streams);
}

void local_ranks::check_communicator(std::size_t member, const group_state* owner) const {
  if (owner != nullptr && owner != &group()) {
    refuse(site.label, "the communicator of rank ", members[member].rank,
           " belongs to another place_group; use communicators of the streams' group");
  }
}

void local_ranks::check_length(std::string_view name, std::size_t length) const {
  if (length != members.size()) {
    refuse(site.label, "there are ", length, ' ', name, " for ", members.size(),
           " communicators; give one for each");
  }
}

region local_ranks::operand(std::size_t member, const void* first, std::size_t count,
                            std::size_t element_bytes, const region& shard) const {
  const std::size_t rank = members[member].rank;
  region memory = untracked(static_cast<const std::byte*>(first),
                            checked_bytes(site.label, count, element_bytes));
  if (shard.owner != nullptr) {
    if (&internals::group(shard.owner->home()) != &group()) {
      refuse(site.label, "an iterator of rank ", rank,
             " belongs to another place_group; use arrays of the streams' group");
    }
    shard.container->check_current(site.label);
    const auto offset = static_cast<std::size_t>(memory.data - shard.data);
    if (offset > shard.bytes || memory.bytes > shard.bytes - offset) {
      refuse(site.label, "rank ", rank, " needs ", count, " elements, which run past its shard of ",
             shard.bytes / element_bytes, "; bind an array with large enough shards");
    }
    check_streams(group(), site.label, {&shard, 1});
    memory.owner = shard.owner;
    memory.container = shard.container;
  }
  if (first == nullptr && count != 0) {
    refuse(site.label, "an iterator of rank ", rank, " is null, with a size of ", count,
           "; pass allocated memory");
  }
  if (shard.owner == nullptr) {
    check_reach(members[member].at.on, memory, site);
  }
  return memory;
}

void local_ranks::check_apart(std::span<const region> inputs,
                              std::span<const region> outputs) const {
  std::vector<rank_use> uses;
  for (std::size_t i = 0; i < members.size(); ++i) {
    uses.push_back({outputs[i], access_mode::write, members[i].rank});
    if (inputs[i].data != outputs[i].data || inputs[i].bytes != outputs[i].bytes) {
      uses.push_back({inputs[i], access_mode::read, members[i].rank});
    }
  }
  const std::optional<clash> found = find_clash(std::move(uses));
  if (found && found->writer.rank == found->other.rank) {
    refuse(site.label, "the output of rank ", found->writer.rank,
           " overlaps its input; keep them apart, or make them exactly the same elements");
  }
  if (found) {
    refuse(site.label, "the output of rank ", found->writer.rank, " overlaps elements of rank ",
           found->other.rank, "; give each rank its own");
  }
}

std::vector<temp_buffer> local_ranks::allocate_tables(std::size_t count, element_type type) const {
  std::vector<temp_buffer> tables;
  tables.reserve(members.size());
  for (const rank_context& member : members) {
    tables.push_back(member.at.allocate(size * count, type));
  }
  return tables;
}

void local_ranks::all_gather(std::span<const temp_buffer> tables) const {
  if (gather_verb) {
    gather_verb(tables);
    return;
  }
  std::vector<rank_message> sends;
  std::vector<rank_message> receives;
  for (std::size_t i = 0; i < members.size(); ++i) {
    for (std::size_t peer = 0; peer < size; ++peer) {
      if (peer != members[i].rank) {
        sends.push_back({i, peer, row(tables[i], members[i].rank)});
        receives.push_back({i, peer, row(tables[i], peer)});
      }
    }
  }
  exchange(sends, receives);
}

std::vector<temp_buffer> enqueue_totals(const local_ranks& ranks, std::span<const region> inputs,
                                        const total_kernels& kernels) {
  std::vector<temp_buffer> tables = ranks.allocate_tables(1, kernels.total);
  std::vector<temp_buffer> temporaries;
  batch subtrees(ranks.group(), ranks.site);
  batch roots(ranks.group(), ranks.site);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto& [rank, at] = ranks.members[i];
    region nodes;
    if (inputs[i].bytes != 0) {
      const pass_plan plan = plan_passes(0, inputs[i].bytes / kernels.input_bytes,
                                         kernels.first_levels, kernels.later_levels);
      nodes = temporaries.emplace_back(at.allocate(plan.cover.size(), kernels.node)).memory;
      const region partials =
          temporaries.emplace_back(at.allocate(plan.partials, kernels.value)).memory;
      subtrees.add(at.on, kernels.subtrees(inputs[i], plan.cover, nodes, partials))
          .reads(inputs[i])
          .writes(nodes)
          .writes(partials);
    }
    const region own = ranks.row(tables[i], rank);
    roots.add(at.on, kernels.root(nodes, own)).updates(nodes).writes(own);
  }
  subtrees.run(blocking::no);
  roots.run(blocking::no);
  return tables;
}

void reduce_ranks(const local_ranks& ranks, std::span<const region> inputs,
                  std::span<const region> outputs, const total_kernels& kernels,
                  const total_folder& all_reduce) {
  // An output may lie in any input, since all of those are read first.
  ranks.check_apart(outputs, outputs);
  const std::vector<temp_buffer> tables = enqueue_totals(ranks, inputs, kernels);
  std::vector<region> terms;
  terms.reserve(tables.size());
  for (std::size_t i = 0; i < tables.size(); ++i) {
    terms.push_back(all_reduce ? ranks.row(tables[i], ranks.members[i].rank) : tables[i].memory);
  }
  if (all_reduce) {
    all_reduce(terms);
  } else {
    ranks.all_gather(tables);
  }
  batch work(ranks.group(), ranks.site);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const prefix_request request{.totals = terms[i].data,
                                 .count = terms[i].bytes / kernels.total.size,
                                 .next = nullptr,
                                 .out = outputs[i].data,
                                 .copy = nullptr};
    work.add(ranks.members[i].at.on, kernels.prefix(request)).reads(terms[i]).writes(outputs[i]);
  }
  work.run(blocking::no);
}

// Only the device knows whether anything comes before a rank. So that there is always a carry, an
// inclusive scan takes the rank's first element into it, and scans the others from there.

namespace {

/// One rank's scan. A level totals its tiles, and the next level scans those totals.
class rank_scan {
 public:
  /// Allocates all that it needs. There is at least one element.
  rank_scan(const exec_env& at, const region& in, const region& out, scan_kind kind,
            element_type type, const scan_kernels& kernels)
      : on_(at.on), element_bytes_(type.size), kernels_(&kernels) {
    const std::size_t taken = kind == scan_kind::inclusive ? type.size : 0;
    first_in_ = in.part(0, taken);
    first_out_ = out.part(0, taken);
    level next{in.part(taken, in.bytes - taken), out.part(taken, out.bytes - taken), kind, 1};
    for (bool more = true; more;) {
      const std::size_t tiles = whole_tiles(next);
      next.carries = at.allocate(next.given + tiles, type);
      levels_.push_back(next);
      next = {next.carries.memory, next.carries.memory, scan_kind::inclusive, 0};
      more = tiles != 0;
    }
  }

  /// `earlier` holds the totals of the ranks before this one.
  void enqueue(batch& work, const region& earlier, const total_kernels& totals) const {
    const region carry = levels_.front().carries.memory.part(0, element_bytes_);
    const bool takes_first = first_in_.bytes != 0;
    work.add(on_, totals.prefix({.totals = earlier.data,
                                 .count = earlier.bytes / totals.total.size,
                                 .next = takes_first ? first_in_.data : nullptr,
                                 .out = carry.data,
                                 .copy = takes_first ? first_out_.data : nullptr}))
        .reads(earlier)
        .reads(first_in_)
        .writes(carry)
        .writes(first_out_);
    work.run(blocking::no);
    for (const level& up : std::span(levels_).first(levels_.size() - 1)) {
      const std::size_t tiles = whole_tiles(up);
      const region own = up.carries.memory.part(up.given * element_bytes_, tiles * element_bytes_);
      work.add(on_, kernels_->total(up.in.data, own.data, tiles)).reads(up.in).writes(own);
      work.run(blocking::no);
    }
    for (const level& down : std::views::reverse(levels_)) {
      if (down.in.bytes != 0) {
        work.add(on_, kernels_->scan({.in = down.in.data,
                                      .out = down.out.data,
                                      .count = down.in.bytes / element_bytes_,
                                      .first_tile = down.given,
                                      .carries = down.carries.memory.data,
                                      .kind = down.kind}))
            .reads(down.in)
            .reads(down.carries.memory)
            .writes(down.out);
        work.run(blocking::no);
      }
    }
  }

 private:
  struct level {
    region in;
    region out;
    scan_kind kind;
    std::size_t given;  ///< 1 if the carries start with one from the ranks before, as if a tile's.
    temp_buffer carries{};
  };

  [[nodiscard]] std::size_t whole_tiles(const level& of) const noexcept {
    return of.in.bytes / element_bytes_ / kernels_->tile;
  }

  stream on_;
  std::size_t element_bytes_;
  const scan_kernels* kernels_;
  region first_in_;
  region first_out_;
  std::vector<level> levels_;
};

}  // namespace

void scan_ranks(const local_ranks& ranks, std::span<const region> inputs,
                std::span<const region> outputs, scan_kind kind, const total_kernels& totals,
                const scan_kernels& tiles) {
  ranks.check_apart(inputs, outputs);
  const std::vector<temp_buffer> tables = enqueue_totals(ranks, inputs, totals);
  std::vector<std::pair<rank_scan, region>> scans;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const auto& [rank, at] = ranks.members[i]; inputs[i].bytes != 0) {
      scans.emplace_back(rank_scan(at, inputs[i], outputs[i], kind, totals.value, tiles),
                         tables[i].memory.part(0, rank * totals.total.size));
    }
  }
  ranks.all_gather(tables);
  batch work(ranks.group(), ranks.site);
  for (const auto& [scan, earlier] : scans) {
    scan.enqueue(work, earlier, totals);
  }
}

}  // namespace sharded::detail
