#include <sharded/algorithm/shared_address_sort.hpp>
#include <sharded/algorithm/temporaries.hpp>
#include <sharded/array/buffer.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace sharded::detail {
namespace {

/// Keys and their payload, in the caller's arrays or in temporaries that it keeps alive.
struct run {
  std::size_t size = 0;
  region keys{};
  region payload{};
  temporary key_owner{};
  temporary payload_owner{};

  [[nodiscard]] run_view view() const noexcept { return {keys.data, payload.data, size}; }
};

/// A range of the caller's arrays: first the source of one run, then the target of one merge.
struct share {
  stream on;
  std::size_t begin;
  run elements;
};

class run_merger {
 public:
  run_merger(std::span<const piece> pieces, element_type key_type, const sort_kernels& kernels,
             const origin& from)
      : key_type_(key_type),
        payload_bytes_(pieces[0].parts.size() > 1 ? pieces[0].parts[1].bytes / pieces[0].size : 0),
        kernels_(&kernels),
        from_(from),
        work_(stream_access::group(pieces[0].on), from) {
    for (const piece& range : pieces) {
      const run whole{.size = range.size,
                      .keys = range.parts[0],
                      .payload = payload_bytes_ != 0 ? range.parts[1] : region()};
      for (std::size_t first = 0; first < range.size; first += longest_run) {
        const std::size_t last = std::min(range.size, first + longest_run);
        shares_.push_back({range.on, range.begin + first, part(whole, first, last)});
      }
    }
  }

  void sort() {
    std::vector<std::vector<run>> inputs = sort_and_split();
    while (std::ranges::any_of(inputs, [](const auto& runs) { return runs.size() > 2; })) {
      inputs = merge_pairs(inputs);
    }
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      inputs[i].resize(2);
      add_merge(shares_[i].on, inputs[i][0], inputs[i][1], shares_[i].elements,
                merge_output::result);
    }
    work_.run(blocking::yes);
  }

 private:
  [[nodiscard]] run part(run whole, std::size_t first, std::size_t last) const {
    whole.size = last - first;
    whole.keys = whole.keys.part(first * key_type_.size, whole.size * key_type_.size);
    whole.payload = whole.payload.part(first * payload_bytes_, whole.size * payload_bytes_);
    return whole;
  }

  [[nodiscard]] run allocate(const stream& on, std::size_t size) const {
    const temporary keys(on, size, key_type_, from_);
    const temporary payload(on, size, {payload_bytes_, payload_bytes_}, from_);
    return {size, keys.memory(), payload.memory(), keys, payload};
  }

  /// For each share, the parts of the sorted runs that belong in it.
  std::vector<std::vector<run>> sort_and_split() {
    std::vector<run> runs;
    std::vector<run_entry> entries;
    for (const share& source : shares_) {
      runs.push_back(allocate(source.on, source.elements.size));
      entries.push_back({runs.back().keys.data, source.begin, source.elements.size});
    }
    if (runs.size() == 1) {
      sort_runs(runs);
      return {runs};
    }
    // Uploading waits for its stream, so it comes before the long work.
    const buffer<run_entry> table(shares_[0].on, entries.size(), from_);
    table.upload(entries, from_);
    sort_runs(runs);
    return cut(runs, find_cuts(runs, table));
  }

  void sort_runs(std::span<const run> runs) {
    std::vector<workspace_task> tasks;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const run& source = shares_[i].elements;
      const auto make = [&](const workspace& space) {
        return kernels_->sort({source.view(), runs[i].view(), payload_bytes_, space});
      };
      tasks.emplace_back(shares_[i].on, from_, make)
          .add_to(work_)
          .reads(source.keys)
          .reads(source.payload)
          .writes(runs[i].keys)
          .writes(runs[i].payload);
    }
    work_.run(blocking::no);
  }

  /// A row for the start of each share and one for the end, with an index into each run.
  std::vector<std::size_t> find_cuts(std::span<const run> runs, const buffer<run_entry>& table) {
    const std::size_t count = runs.size();
    const buffer<std::size_t> inner(shares_[0].on, (count - 1) * count, from_);
    step& search = work_.add(shares_[0].on, kernels_->split({table.data(), count, inner.data()}));
    search.reads(table.memory()).writes(inner.memory()).costs({.bytes = inner.memory().bytes});
    std::vector<std::size_t> cuts(count * count);
    for (const run& sorted : runs) {
      search.reads(sorted.keys);
      cuts.push_back(sorted.size);
    }
    work_.run(blocking::no);
    inner.download(std::span(cuts).subspan(count, inner.size()), from_);
    return cuts;
  }

  [[nodiscard]] std::vector<std::vector<run>> cut(std::span<const run> runs,
                                                  std::span<const std::size_t> cuts) const {
    const std::size_t count = runs.size();
    std::vector<std::vector<run>> inputs(count);
    for (std::size_t target = 0; target < count; ++target) {
      std::size_t total = 0;
      for (std::size_t i = 0; i < count; ++i) {
        const std::size_t first = cuts[(target * count) + i];
        const std::size_t last = cuts[((target + 1) * count) + i];
        if (first < last) {
          inputs[target].push_back(part(runs[i], first, last));
          total += last - first;
        }
      }
      if (total != shares_[target].elements.size) {
        refuse(from_.label, "the comparator contradicts itself on these keys; it must be a strict",
               " weak order, which <= is not, nor < among NaNs");
      }
    }
    return inputs;
  }

  /// One round, which halves the runs of each share that has more than two.
  std::vector<std::vector<run>> merge_pairs(std::span<const std::vector<run>> inputs) {
    std::vector<std::vector<run>> outputs(inputs.size());
    for (std::size_t target = 0; target < inputs.size(); ++target) {
      const std::vector<run>& runs = inputs[target];
      const stream& on = shares_[target].on;
      for (std::size_t i = 0; i < runs.size(); ++i) {
        if (runs.size() > 2 && i + 1 < runs.size()) {
          outputs[target].push_back(allocate(on, runs[i].size + runs[i + 1].size));
          add_merge(on, runs[i], runs[i + 1], outputs[target].back(), merge_output::another_run);
          ++i;
        } else {
          outputs[target].push_back(runs[i]);
        }
      }
    }
    work_.run(blocking::no);
    return outputs;
  }

  void add_merge(const stream& on, const run& a, const run& b, const run& to, merge_output output) {
    const auto& path = paths_.emplace_back(on, ceil_div(to.size, kernels_->merge_tile) + 1, from_);
    step& merge = work_.add(
        on, kernels_->merge({a.view(), b.view(), to.view(), payload_bytes_, output, path.data()}));
    merge.reads(a.keys).reads(a.payload).reads(b.keys).reads(b.payload);
    merge.writes(to.keys).writes(to.payload).writes(path.memory());
  }

  element_type key_type_;
  std::size_t payload_bytes_;
  const sort_kernels* kernels_;
  origin from_;
  batch work_;
  std::vector<share> shares_;
  std::vector<buffer<std::size_t>> paths_;
};

}  // namespace

void shared_address_sort(std::span<const piece> pieces, element_type key_type,
                         const sort_kernels& kernels, const origin& from) {
  run_merger(pieces, key_type, kernels, from).sort();
}

}  // namespace sharded::detail
