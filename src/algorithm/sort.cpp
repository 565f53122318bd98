#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/over_ranks.hpp>
#include <sharded/algorithm/sort.hpp>
#include <sharded/comm/communicator.hpp>

#include "algorithm/temporaries.hpp"
#include "array/buffer.hpp"
#include "runtime/capture.hpp"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace sharded::detail {

/// The table of runs and the cuts, where they cost the host no wait but that for the search.
struct search_memory {
  host_buffer pinned{};
  bool is_in_use = false;  ///< Between calls, by the work of one that failed.
};

namespace {

/// A piece whose parts are keys and, if there is one, a payload.
key_run elements_of(const piece& range) {
  return {range.size, {range.parts[0]}, {range.parts.size() > 1 ? range.parts[1] : region()}};
}

/// Its temporaries are containers, so a place may read those of another.
exec_env tracked_exec_env(const stream& on, const origin& from) {
  return {on, [on, from](std::size_t count, element_type type) {
            return allocate_temp(on, count, type, from);
          }};
}

/// The shared-address sort: every place reads the memory of the others. Only the last batch writes
/// the pieces, and `sort` waits for it.
class run_merger {
 public:
  run_merger(const place_group& group, std::span<const placed_run> sources,
             const run_sorter& sorter, const origin& from)
      : group_(&group), sorter_(&sorter), from_(from) {
    for (const placed_run& source : sources) {
      for (placed_run& share : sorter.divide(source)) {
        shares_.push_back(std::move(share));
      }
    }
  }

  void sort() const { sorter_->merge(shares_, sort_and_split()); }

 private:
  /// For each share, the parts of the sorted runs that belong in it.
  [[nodiscard]] std::vector<std::vector<key_run>> sort_and_split() const {
    std::vector<key_run> runs;
    std::vector<run_entry> entries;
    std::size_t begin = 0;
    for (const placed_run& source : shares_) {
      runs.push_back(sorter_->allocate(source.at, source.elements.size));
      entries.push_back({runs.back().keys.memory.data, begin, source.elements.size});
      begin += source.elements.size;
    }
    if (runs.size() == 1) {
      sorter_->sort(shares_, runs);
      return {runs};
    }
    const stream& on = shares_[0].at.on;
    const std::size_t table_bytes = entries.size() * sizeof(run_entry);
    const std::size_t cut_bytes = (runs.size() - 1) * runs.size() * sizeof(std::size_t);
    pooled<search_memory> kept(*group_);
    const region pinned = kept->pinned.reserve(group_->stream(0), table_bytes + cut_bytes, from_);
    if (std::exchange(kept->is_in_use, true)) {
      kept->pinned.wait();
    }
    std::ranges::copy(entries, pinned.as<run_entry>());
    const buffer<run_entry> table(on, entries.size(), from_);
    batch upload(internals::group(on), from_);
    upload.copy(on, copy_kind::host_to_place, table.memory(), pinned.part(0, table_bytes));
    upload.run(blocking::no);
    sorter_->sort(shares_, runs);
    const std::vector<std::size_t> cuts =
        find_cuts(runs, table, pinned.part(table_bytes, cut_bytes));
    kept->is_in_use = false;
    return cut(runs, cuts);
  }

  /// A row for the start of each share and one for the end, with an index into each run. `inner` is
  /// pinned memory for the rows between.
  [[nodiscard]] std::vector<std::size_t> find_cuts(std::span<const key_run> runs,
                                                   const buffer<run_entry>& table,
                                                   const region& inner) const {
    const std::size_t count = runs.size();
    const stream& on = shares_[0].at.on;
    batch work(internals::group(on), from_);
    step& search = work.add(
        on, sorter_->kernels().split({table.data(), count, count - 1, inner.as<std::size_t>()}));
    search.reads(table.memory()).writes(inner).costs({.bytes = inner.bytes});
    std::vector<std::size_t> cuts(count * count);
    for (const key_run& sorted : runs) {
      search.reads(sorted.keys.memory);
      cuts.push_back(sorted.size);
    }
    work.run(blocking::yes);
    std::ranges::copy(on_host<std::size_t>(inner), std::span(cuts).subspan(count).begin());
    return cuts;
  }

  [[nodiscard]] std::vector<std::vector<key_run>> cut(std::span<const key_run> runs,
                                                      std::span<const std::size_t> cuts) const {
    const std::size_t count = runs.size();
    std::vector<std::vector<key_run>> inputs(count);
    for (std::size_t target = 0; target < count; ++target) {
      std::size_t total = 0;
      for (std::size_t i = 0; i < count; ++i) {
        const std::size_t first = cuts[(target * count) + i];
        const std::size_t last = cuts[((target + 1) * count) + i];
        if (first < last) {
          inputs[target].push_back(sorter_->part(runs[i], first, last));
          total += last - first;
        }
      }
      if (total != shares_[target].elements.size) {
        sorter_->refuse_comparator();
      }
    }
    return inputs;
  }

  const place_group* group_;
  const run_sorter* sorter_;
  origin from_;
  /// Ranges of the caller's arrays. Each is the source of one run, then the target of one merge.
  std::vector<placed_run> shares_;
};

/// Each run is cut once for every other, so many pieces are first copied together into few runs.
void sort_in_shared_memory(const place_group& group, std::span<const piece> pieces,
                           const run_sorter& sorter, const origin& from) {
  constexpr std::size_t most_runs = 16;
  const std::size_t pieces_a_run = ceil_div(pieces.size(), most_runs);
  batch gather(internals::state(group), from);
  batch scatter(internals::state(group), from);
  std::vector<placed_run> runs;
  for (std::size_t first = 0; first < pieces.size(); first += pieces_a_run) {
    const std::span some = pieces.subspan(first, std::min(pieces_a_run, pieces.size() - first));
    const exec_env at = tracked_exec_env(some.front().on, from);
    if (some.size() == 1) {
      runs.push_back({at, elements_of(some.front())});
      continue;
    }
    runs.push_back({at, sorter.allocate(at, some.back().begin + some.back().size - some[0].begin)});
    for (const piece& range : some) {
      const std::size_t offset = range.begin - some[0].begin;
      const key_run own = elements_of(range);
      const key_run copy = sorter.part(runs.back().elements, offset, offset + range.size);
      for (const auto member : {&key_run::keys, &key_run::payload}) {
        gather.copy(at.on, copy_kind::place_to_place, (copy.*member).memory, (own.*member).memory);
        scatter.copy(at.on, copy_kind::place_to_place, (own.*member).memory, (copy.*member).memory);
      }
    }
  }
  gather.run(blocking::no);
  run_merger(group, runs, sorter, from).sort();
  scatter.run(blocking::yes);
}

std::vector<piece> cut_pairs(const place_group& group, const raw_array& first,
                             const raw_array* second, std::string_view call) {
  std::vector<raw_operand> operands{{.array = &first, .mode = access_mode::update}};
  if (second != nullptr) {
    operands.push_back({.array = second, .mode = access_mode::update});
  }
  return cut_into_pieces(group, operands, call);
}

/// Gives the pieces, of which there are some, to the chosen engine.
void sort_pieces(const place_group& group, std::span<const piece> pieces,
                 const sort_operands& operands, const sort_kernels& kernels, const origin& from) {
  std::vector<std::size_t> places;
  std::vector<key_run> elements;
  for (const piece& range : pieces) {
    places.push_back(range.on.place());
    elements.push_back(elements_of(range));
  }
  const run_sorter sorter(internals::state(group), from, operands.keys->type(),
                          elements[0].payload.memory.bytes / elements[0].size, kernels);
  const sort_engine engine = operands.options.engine;
  if (engine == sort_engine::shared_address ||
      (engine == sort_engine::automatic && on_one_device(group, places))) {
    sort_in_shared_memory(group, pieces, sorter, from);
    return;
  }
  std::vector<place_environment> environments;
  environments.reserve(pieces.size());
  for (const piece& range : pieces) {
    environments.emplace_back(group, range.on);
  }
  // A sort only copies between ranks, so unlike those of a fold they may be on several devices.
  const auto communicators = connect<basic_places_communicator>(group, places);
  sample_sort(make_local_ranks(communicators, environments, from), elements, sorter);
}

/// Sorts the keys with their positions, and then fetches each value from a copy of the values.
void sort_by_positions(located<place_group> group, const sort_operands& operands,
                       const sort_kernels& kernels, const origin& from) {
  const raw_array& keys = *operands.keys;
  const raw_array& values = *operands.values;
  const raw_array positions = raw_array::allocate(keys.layout(), element_type::of<std::uint64_t>(),
                                                  backing::separate, from);
  sequence_numbers<std::uint64_t>(group, from.label, positions, 0, 1, blocking::no);
  // Every piece reads all of it, which is cheap to order only if it is one range.
  const bool is_one_range = values.extents().size() > max_direct_waits;
  const raw_array old = raw_array::allocate(
      values.layout(), values.type(), is_one_range ? backing::contiguous : backing::separate, from);
  const std::vector<region> old_parts = old.regions(0, old.size());
  copy_between(values, old, blocking::no, from);
  std::vector<run_entry> entries;
  for (const extent& shard : old.extents()) {
    entries.push_back({.data = shard.memory.data, .begin = shard.begin, .size = shard.size()});
  }
  const buffer<run_entry> table(old.at(0).home(), entries.size(), from);
  table.upload(entries, from);

  batch gather(internals::state(*group), from);
  for (const piece& range : cut_pairs(*group, values, &positions, from.label)) {
    step& task = gather
                     .add(range.on, make_gather_entries(
                                        range.parts[0].data, range.parts[1].as<std::uint64_t>(),
                                        range.size, {table.data(), table.size()}, values.type()))
                     .reads(range.parts[1])
                     .reads(table.memory())
                     .writes(range.parts[0])
                     .costs({.bytes = (2 * range.parts[0].bytes) + range.parts[1].bytes});
    if (is_one_range) {
      task.reads_with_siblings(old_parts);
    } else {
      task.uses(old_parts, access_mode::read);
    }
  }
  sort_pieces(*group, cut_pairs(*group, keys, &positions, from.label), operands, kernels, from);
  gather.run(blocking::yes);
}

}  // namespace

void sort_elements(located<place_group> group, const sort_operands& operands,
                   const sort_kernels& kernels) {
  const auto& [keys, values, options] = operands;
  const origin from{.label = values != nullptr ? "sort_by_key" : "sort", .where = group.where()};
  if (options.engine > sort_engine::distributed) {
    refuse(from.label, "there is no engine ", static_cast<int>(options.engine),
           "; use a value of sort_engine");
  }
  const std::vector<piece> pieces = cut_pairs(*group, *keys, values, from.label);
  const eager_scope scope(internals::state(*group), from.label);
  if (pieces.empty()) {
    return;
  }
  if (values == nullptr || is_payload(values->type())) {
    sort_pieces(*group, pieces, operands, kernels, from);
  } else {
    sort_by_positions(group, operands, kernels, from);
  }
}

}  // namespace sharded::detail
