#include <sharded/algorithm/over_ranks.hpp>
#include <sharded/detail/algorithm/ranks.hpp>
#include <sharded/detail/algorithm/run_sorter.hpp>

#include "algorithm/cut_search.hpp"
#include "runtime/capture.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

// The sample sort over ranks: each sorts its own elements, all agree on where to cut the sorted
// runs, and each merges the parts that it is sent.
namespace sharded::detail {
namespace {

/// A sorted run of any rank. Every rank lists all of them, in order.
struct local_run {
  std::size_t rank;
  std::size_t size;
  std::optional<std::size_t> member{};  ///< Set if the rank is a member, and then so is `sorted`.
  key_run sorted{};
};

constexpr element_type index_type = element_type::of<std::size_t>();

/// `all_gather`, and then a copy to the host.
std::vector<std::size_t> gather_to_host(const local_ranks& ranks,
                                        std::span<const temp_buffer> tables) {
  ranks.all_gather(tables);
  std::vector<std::size_t> host(tables.front().memory.bytes / index_type.size);
  batch work(ranks.group(), ranks.site);
  work.copy(ranks.members.front().at.on, copy_kind::place_to_host,
            untracked(host.data(), host.size()), tables.front().memory);
  work.run(blocking::yes);
  return host;
}

/// One round of every search.
class sampling_round {
 public:
  sampling_round(const local_ranks& ranks, std::span<const local_run> runs,
                 std::span<const cut_search> searches, const run_sorter& sorter)
      : ranks_(&ranks),
        runs_(runs),
        searches_(searches),
        key_type_(sorter.key_type()),
        kernels_(&sorter.kernels()),
        uploads_(ranks.group(), ranks.site),
        sampling_(ranks.group(), ranks.site),
        ordering_(ranks.group(), ranks.site) {}

  /// For each rank, the counts that its search's `narrow` takes.
  std::vector<std::size_t> play() {
    const std::vector<temp_buffer> counts = ranks_->allocate_tables(2 * runs_.size(), index_type);
    const std::vector<std::size_t> zeros(2 * runs_.size());
    for (std::size_t member = 0; member < counts.size(); ++member) {
      const auto& [rank, at] = ranks_->members[member];
      const region own = ranks_->row(counts[member], rank);
      if (searches_[rank].settled()) {
        uploads_.copy(at.on, copy_kind::host_to_place, own, untracked(zeros.data(), zeros.size()));
      } else {
        collect_samples(member, own);
      }
    }
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      send_samples(run);
    }
    uploads_.run(blocking::yes);
    sampling_.run(blocking::no);
    ranks_->exchange(sends_, receives_);
    ordering_.run(blocking::no);
    return gather_to_host(*ranks_, counts);
  }

 private:
  region take(std::size_t member, std::size_t count, element_type type) {
    return temporaries_.emplace_back(ranks_->members[member].at.allocate(count, type)).memory;
  }

  void add_sampling(std::size_t run, const cut_search& search, const region& out) {
    const region& keys = runs_[run].sorted.keys.memory;
    sampling_
        .add(ranks_->members[*runs_[run].member].at.on,
             make_sample_entries(keys.data + (search.first_sample(run) * key_type_.size),
                                 search.stride(), search.samples(run), key_type_.size, out.data))
        .reads(keys)
        .writes(out)
        .costs({.bytes = 2 * out.bytes});
  }

  void send_samples(std::size_t run) {
    const std::optional<std::size_t> member = runs_[run].member;
    for (std::size_t peer = 0; member && peer < ranks_->size; ++peer) {
      const std::size_t count = searches_[peer].samples(run);
      if (count != 0 && peer != runs_[run].rank) {
        sends_.push_back({*member, peer, take(*member, count, key_type_)});
        add_sampling(run, searches_[peer], sends_.back().memory);
      }
    }
  }

  void collect_samples(std::size_t member, const region& counts) {
    const auto& [rank, at] = ranks_->members[member];
    const cut_search& search = searches_[rank];
    std::size_t total = 0;
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      total += search.samples(run);
    }
    const region samples = take(member, total, key_type_);
    std::vector<run_entry>& entries = entries_.emplace_back(std::max<std::size_t>(runs_.size(), 3));
    std::size_t offset = 0;
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      const region part = samples.part(offset, search.samples(run) * key_type_.size);
      offset += part.bytes;
      entries[run] = {.data = part.data, .begin = 0, .size = search.samples(run)};
      if (part.bytes != 0 && runs_[run].rank == rank) {
        add_sampling(run, search, part);
      } else if (part.bytes != 0) {
        receives_.push_back({member, runs_[run].rank, part});
      }
    }
    entries[1].begin = search.borders()[0];
    entries[2].begin = search.borders()[1];
    const region table = take(member, entries.size(), element_type::of<run_entry>());
    uploads_.copy(at.on, copy_kind::host_to_place, table,
                  untracked(entries.data(), entries.size()));
    ordering_
        .add(at.on,
             kernels_->split({table.as<run_entry>(), runs_.size(), 2, counts.as<std::size_t>()}))
        .reads(table)
        .reads(samples)
        .writes(counts);
  }

  const local_ranks* ranks_;
  std::span<const local_run> runs_;
  std::span<const cut_search> searches_;
  element_type key_type_;
  const sort_kernels* kernels_;
  batch uploads_;
  batch sampling_;
  batch ordering_;
  std::vector<rank_message> sends_;
  std::vector<rank_message> receives_;
  std::vector<std::vector<run_entry>> entries_;
  std::vector<temp_buffer> temporaries_;
};

/// The size of every rank, from those of the members. Blocks.
std::vector<std::size_t> gather_sizes(const local_ranks& ranks, std::span<const std::size_t> own) {
  const std::vector<temp_buffer> tables = ranks.allocate_tables(1, index_type);
  batch work(ranks.group(), ranks.site);
  for (std::size_t i = 0; i < own.size(); ++i) {
    const auto& [rank, at] = ranks.members[i];
    work.copy(at.on, copy_kind::host_to_place, ranks.row(tables[i], rank), untracked(&own[i], 1));
  }
  work.run(blocking::yes);
  return gather_to_host(ranks, tables);
}

/// A settled search for the start of each rank, and one for the end of the last. Each rank orders
/// the samples for its own start, and all learn the outcome. Blocks.
std::vector<cut_search> find_rank_cuts(const local_ranks& ranks,
                                       std::span<const std::size_t> rank_sizes,
                                       std::span<const local_run> runs, const run_sorter& sorter) {
  std::vector<std::size_t> run_sizes(runs.size());
  std::ranges::transform(runs, run_sizes.begin(), &local_run::size);
  std::vector<cut_search> searches{{run_sizes, 0}};
  std::size_t end = 0;
  for (const std::size_t size : rank_sizes) {
    end += size;
    searches.emplace_back(run_sizes, end);
  }
  while (!std::ranges::all_of(searches, &cut_search::settled)) {
    const std::vector<std::size_t> counts = sampling_round(ranks, runs, searches, sorter).play();
    for (std::size_t rank = 0; rank < ranks.size; ++rank) {
      if (!searches[rank].settled() &&
          !searches[rank].narrow(std::span(counts).subspan(rank * 2 * runs.size()))) {
        sorter.refuse_comparator();
      }
    }
  }
  return searches;
}

// Each rank sorts its own elements, the ranks agree on exact cuts, each sends every other the part
// that belongs there, and each merges what it then has. A key crosses between ranks at most once.

/// Lists the runs of all ranks, and enqueues the sorts of the members'.
std::vector<local_run> sort_own_runs(const local_ranks& ranks,
                                     std::span<const std::size_t> rank_sizes,
                                     std::span<const placed_run> own, const run_sorter& sorter) {
  std::vector<local_run> runs;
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

void add_messages(std::vector<rank_message>& list, std::size_t member, std::size_t peer,
                  const key_run& part) {
  for (const region& memory : {part.keys.memory, part.payload.memory}) {
    if (memory.bytes != 0) {
      list.push_back({member, peer, memory});
    }
  }
}

/// For each member, the parts of all runs that belong to it, in its own memory.
std::vector<std::vector<key_run>> deal_runs(const local_ranks& ranks,
                                            std::span<const local_run> runs,
                                            std::span<const cut_search> borders,
                                            const run_sorter& sorter) {
  std::vector<std::vector<key_run>> inputs(ranks.members.size());
  std::vector<rank_message> sends;
  std::vector<rank_message> receives;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const local_run& run = runs[i];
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

void sample_sort(const local_ranks& ranks, std::span<const key_run> elements,
                 const run_sorter& sorter) {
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
  std::vector<local_run> runs = sort_own_runs(ranks, sizes, own, sorter);
  std::vector<std::vector<key_run>> inputs =
      deal_runs(ranks, runs, find_rank_cuts(ranks, sizes, runs, sorter), sorter);
  runs.clear();  // So that merging frees each run as soon as it is done with it.
  sorter.merge(own, std::move(inputs));
}

}  // namespace sharded::detail
