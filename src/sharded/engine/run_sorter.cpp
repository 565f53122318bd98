#include <sharded/core/checked.hpp>
#include <sharded/engine/run_sorter.hpp>

#include <algorithm>

namespace sharded::detail {

key_run run_sorter::part(key_run whole, std::size_t first, std::size_t last) const {
  whole.size = last - first;
  region& keys = whole.keys.memory;
  region& payload = whole.payload.memory;
  keys = keys.part(first * key_type_.size, whole.size * key_type_.size);
  payload = payload.part(first * payload_bytes_, whole.size * payload_bytes_);
  return whole;
}

std::vector<placed_run> run_sorter::divide(const placed_run& whole) const {
  std::vector<placed_run> parts;
  for (std::size_t first = 0; first < whole.elements.size; first += longest_run) {
    const std::size_t last = std::min(whole.elements.size, first + longest_run);
    parts.push_back({whole.at, part(whole.elements, first, last)});
  }
  return parts;
}

key_run run_sorter::allocate(const workplace& at, std::size_t size) const {
  key_run run{.size = size, .keys = at.allocate(size, key_type_)};
  run.payload = at.allocate(size, {payload_bytes_, payload_bytes_});
  return run;
}

void run_sorter::sort(std::span<const placed_run> sources, std::span<const key_run> runs) const {
  batch work(*group_, from_);
  std::vector<lease> spaces;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const workplace& at = sources[i].at;
    const key_run& source = sources[i].elements;
    const auto make = [&](const workspace& space) {
      return kernels_->sort({source.view(), runs[i].view(), payload_bytes_, space});
    };
    const std::size_t bytes = measure_workspace(at.on, from_, make);
    const region space = spaces.emplace_back(at.allocate(bytes, element_type())).memory;
    work.add(at.on, make({.data = space.data, .bytes = bytes, .call = from_.label}))
        .writes(space)
        .reads(source.keys.memory)
        .reads(source.payload.memory)
        .writes(runs[i].keys.memory)
        .writes(runs[i].payload.memory);
  }
  work.run(blocking::no);
}

void run_sorter::merge(std::span<const placed_run> targets,
                       std::vector<std::vector<key_run>> inputs) const {
  while (std::ranges::any_of(inputs, [](const auto& runs) { return runs.size() > 2; })) {
    inputs = merge_pairs(targets, inputs);
  }
  batch work(*group_, from_);
  std::vector<lease> paths;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (targets[i].elements.size != 0) {
      inputs[i].resize(2);
      paths.push_back(add_merge(work, targets[i].at, inputs[i][0], inputs[i][1],
                                targets[i].elements, merge_output::result));
    }
  }
  work.run(blocking::yes);
}

void run_sorter::refuse_comparator() const {
  refuse(from_.label, "the comparator contradicts itself on these keys; it must be a strict",
         " weak order, which <= is not, nor < among NaNs");
}

std::vector<std::vector<key_run>> run_sorter::merge_pairs(
    std::span<const placed_run> targets, std::span<const std::vector<key_run>> inputs) const {
  batch work(*group_, from_);
  std::vector<lease> paths;
  std::vector<std::vector<key_run>> outputs(inputs.size());
  for (std::size_t target = 0; target < inputs.size(); ++target) {
    const std::vector<key_run>& runs = inputs[target];
    const workplace& at = targets[target].at;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (runs.size() > 2 && i + 1 < runs.size()) {
        outputs[target].push_back(allocate(at, runs[i].size + runs[i + 1].size));
        paths.push_back(add_merge(work, at, runs[i], runs[i + 1], outputs[target].back(),
                                  merge_output::another_run));
        ++i;
      } else {
        outputs[target].push_back(runs[i]);
      }
    }
  }
  work.run(blocking::no);
  return outputs;
}

lease run_sorter::add_merge(batch& work, const workplace& at, const key_run& a, const key_run& b,
                            const key_run& to, merge_output output) const {
  lease path =
      at.allocate(ceil_div(to.size, kernels_->merge_tile) + 1, element_type::of<std::size_t>());
  step& task = work.add(at.on, kernels_->merge({a.view(), b.view(), to.view(), payload_bytes_,
                                                output, path.memory.as<std::size_t>()}));
  task.reads(a.keys.memory).reads(a.payload.memory).reads(b.keys.memory).reads(b.payload.memory);
  task.writes(to.keys.memory).writes(to.payload.memory).writes(path.memory);
  return path;
}

}  // namespace sharded::detail
