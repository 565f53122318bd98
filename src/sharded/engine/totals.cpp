#include <sharded/engine/totals.hpp>

namespace sharded::detail {

std::vector<lease> enqueue_totals(const team& ranks, std::span<const region> inputs,
                                  const total_kernels& kernels) {
  std::vector<lease> tables = ranks.allocate_tables(1, kernels.total);
  std::vector<lease> temporaries;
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

}  // namespace sharded::detail
