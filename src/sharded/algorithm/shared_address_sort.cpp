#include <sharded/algorithm/shared_address_sort.hpp>
#include <sharded/algorithm/temporaries.hpp>
#include <sharded/array/buffer.hpp>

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
  run_merger(std::span<const piece> pieces, const run_sorter& sorter, const origin& from)
      : sorter_(&sorter), from_(from) {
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
    // Uploading waits for its stream, so it comes before the long work.
    const buffer<run_entry> table(shares_[0].at.on, entries.size(), from_);
    table.upload(entries, from_);
    sorter_->sort(shares_, runs);
    return cut(runs, find_cuts(runs, table));
  }

  /// A row for the start of each share and one for the end, with an index into each run.
  [[nodiscard]] std::vector<std::size_t> find_cuts(std::span<const key_run> runs,
                                                   const buffer<run_entry>& table) const {
    const std::size_t count = runs.size();
    const stream& on = shares_[0].at.on;
    const buffer<std::size_t> inner(on, (count - 1) * count, from_);
    batch work(stream_access::group(on), from_);
    step& search =
        work.add(on, sorter_->kernels().split({table.data(), count, count - 1, inner.data()}));
    search.reads(table.memory()).writes(inner.memory()).costs({.bytes = inner.memory().bytes});
    std::vector<std::size_t> cuts(count * count);
    for (const key_run& sorted : runs) {
      search.reads(sorted.keys.memory);
      cuts.push_back(sorted.size);
    }
    work.run(blocking::no);
    inner.download(std::span(cuts).subspan(count, inner.size()), from_);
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

  const run_sorter* sorter_;
  origin from_;
  /// Ranges of the caller's arrays. Each is the source of one run, then the target of one merge.
  std::vector<placed_run> shares_;
};

}  // namespace

void shared_address_sort(std::span<const piece> pieces, const run_sorter& sorter,
                         const origin& from) {
  run_merger(pieces, sorter, from).sort();
}

}  // namespace sharded::detail
