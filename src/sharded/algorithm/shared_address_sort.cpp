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
    const std::size_t table_bytes = entries.size() * sizeof(run_entry);
    const std::size_t cut_bytes = (runs.size() - 1) * runs.size() * sizeof(std::size_t);
    group_loan<host_buffer> pinned(*group_);
    const region shared = pinned->reserve(group_->stream(0), table_bytes + cut_bytes, from_);
    pinned->wait();  // A call that failed may have left work on it.
    std::ranges::copy(entries, shared.as<run_entry>());
    sorter_->sort(shares_, runs);
    return cut(runs,
               find_cuts(runs, shared.part(0, table_bytes), shared.part(table_bytes, cut_bytes)));
  }

  /// A row for the start of each share and one for the end, with an index into each run. `entries`
  /// describes the runs and `inner` takes the rows between; both are pinned, so only the search is
  /// waited for.
  [[nodiscard]] std::vector<std::size_t> find_cuts(std::span<const key_run> runs,
                                                   const region& entries,
                                                   const region& inner) const {
    const std::size_t count = runs.size();
    const stream& on = shares_[0].at.on;
    const buffer<run_entry> table(on, count, from_);
    batch work(stream_access::group(on), from_);
    work.copy(on, copy_kind::place_to_place, table.memory(), entries);
    work.run(blocking::no);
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
