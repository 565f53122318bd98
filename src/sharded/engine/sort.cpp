#include <sharded/engine/sort.hpp>
#include <sharded/engine/splitters.hpp>
#include <sharded/places/eager_scope.hpp>

#include <algorithm>
#include <utility>

// Each rank sorts its own elements, the ranks agree on exact cuts, each sends every other the part
// that belongs there, and each merges what it then has. A key crosses between ranks at most once.
namespace sharded::detail {
namespace {

/// Lists the runs of all ranks, and enqueues the sorts of the members'.
std::vector<team_run> sort_own_runs(const team& ranks, std::span<const std::size_t> rank_sizes,
                                    std::span<const placed_run> own, const run_sorter& sorter) {
  std::vector<team_run> runs;
  std::vector<std::size_t> first_run;
  for (std::size_t rank = 0; rank < ranks.size; ++rank) {
    first_run.push_back(runs.size());
    for (std::size_t first = 0; first < rank_sizes[rank]; first += longest_run) {
      runs.push_back({.rank = rank, .size = std::min(longest_run, rank_sizes[rank] - first)});
    }
  }
  std::vector<placed_run> sources;
  std::vector<key_run> sorted;
  for (std::size_t member = 0; member < own.size(); ++member) {
    std::size_t next = first_run[ranks.members[member].rank];
    for (const placed_run& source : sorter.divide(own[member])) {
      sources.push_back(source);
      runs[next].member = member;
      runs[next++].sorted = sorted.emplace_back(sorter.allocate(source.at, source.elements.size));
    }
  }
  sorter.sort(sources, sorted);
  return runs;
}

void add_messages(std::vector<message>& list, std::size_t member, std::size_t peer,
                  const key_run& part) {
  for (const region& memory : {part.keys.memory, part.payload.memory}) {
    if (memory.bytes != 0) {
      list.push_back({member, peer, memory});
    }
  }
}

/// For each member, the parts of all runs that belong to it, in its own memory.
std::vector<std::vector<key_run>> deal_runs(const team& ranks, std::span<const team_run> runs,
                                            std::span<const cut_search> borders,
                                            const run_sorter& sorter) {
  std::vector<std::vector<key_run>> inputs(ranks.members.size());
  std::vector<message> sends;
  std::vector<message> receives;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const team_run& run = runs[i];
    const auto part_for = [&](std::size_t rank) {
      return sorter.part(run.sorted, borders[rank].cut(i), borders[rank + 1].cut(i));
    };
    for (std::size_t peer = 0; peer < ranks.size; ++peer) {
      // Every rank checks every cut, so that all refuse together.
      if (borders[peer].cut(i) > borders[peer + 1].cut(i)) {
        sorter.refuse_comparator();
      }
      if (run.member && peer != run.rank) {
        add_messages(sends, *run.member, peer, part_for(peer));
      }
    }
    for (std::size_t member = 0; member < inputs.size(); ++member) {
      const auto& [rank, at] = ranks.members[member];
      const std::size_t size = borders[rank + 1].cut(i) - borders[rank].cut(i);
      if (size != 0 && rank == run.rank) {
        inputs[member].push_back(part_for(rank));
      } else if (size != 0) {
        add_messages(receives, member, run.rank,
                     inputs[member].emplace_back(sorter.allocate(at, size)));
      }
    }
  }
  ranks.exchange(sends, receives);
  return inputs;
}

}  // namespace

void sample_sort(const team& ranks, std::span<const key_run> elements, const run_sorter& sorter) {
  const eager_scope scope(ranks.group(), ranks.site.label);
  std::vector<placed_run> own;
  std::vector<std::size_t> own_sizes;
  std::vector<region> keys;
  for (std::size_t member = 0; member < elements.size(); ++member) {
    own.push_back({ranks.members[member].at, elements[member]});
    own_sizes.push_back(elements[member].size);
    keys.push_back(elements[member].keys.memory);
  }
  ranks.check_apart(keys, keys);
  const std::vector<std::size_t> sizes = gather_sizes(ranks, own_sizes);
  std::vector<team_run> runs = sort_own_runs(ranks, sizes, own, sorter);
  std::vector<std::vector<key_run>> inputs =
      deal_runs(ranks, runs, find_rank_cuts(ranks, sizes, runs, sorter), sorter);
  runs.clear();  // So that merging frees each run as soon as it is done with it.
  sorter.merge(own, std::move(inputs));
}

}  // namespace sharded::detail
