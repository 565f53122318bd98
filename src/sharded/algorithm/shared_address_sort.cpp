#include <sharded/algorithm/group_loan.hpp>
#include <sharded/algorithm/shared_address_sort.hpp>
#include <sharded/algorithm/temporaries.hpp>
#include <sharded/array/buffer.hpp>
#include <sharded/array/host_buffer.hpp>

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

/// Its temporaries are containers, so a place may read those of another.
workplace tracked_workplace(const stream& on, const origin& from) {
  return {on, [on, from](std::size_t count, element_type type) {
            const auto memory = std::make_shared<const temporary>(on, count, type, from);
            return lease{memory->memory(), memory};
          }};
}

class run_merger {
 public:
  run_merger(const place_group& group, std::span<const piece> pieces, const run_sorter& sorter,
             const origin& from)
      : group_(&group), sorter_(&sorter), from_(from) {
    for (const piece& range : pieces) {
      for (placed_run& share :
           sorter.divide({tracked_workplace(range.on, from), elements_of(range)})) {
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
    group_loan<search_memory> kept(*group_);
    const region pinned = kept->pinned.reserve(group_->stream(0), table_bytes + cut_bytes, from_);
    if (std::exchange(kept->is_in_use, true)) {
      kept->pinned.wait();
    }
    std::ranges::copy(entries, pinned.as<run_entry>());
    const buffer<run_entry> table(on, entries.size(), from_);
    batch upload(stream_access::group(on), from_);
    upload.copy(on, copy_kind::host_to_place, table.memory(), pinned.part(0, table_bytes));
    upload.run(blocking::no);
    sorter_->sort(shares_, runs);
    const std::vector<std::size_t> cuts =
        find_cuts(runs, table, pinned.part(table_bytes, cut_bytes));
    kept->is_in_use = false;
    return cut(runs, cuts);
  }

  /// A row for the start of each share and one for the end, with an index into each run. `inner` is
  /// pinned room for the rows between.
  [[nodiscard]] std::vector<std::size_t> find_cuts(std::span<const key_run> runs,
                                                   const buffer<run_entry>& table,
                                                   const region& inner) const {
    const std::size_t count = runs.size();
    const stream& on = shares_[0].at.on;
    batch work(stream_access::group(on), from_);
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

}  // namespace

void shared_address_sort(const place_group& group, std::span<const piece> pieces,
                         const run_sorter& sorter, const origin& from) {
  run_merger(group, pieces, sorter, from).sort();
}

}  // namespace sharded::detail
