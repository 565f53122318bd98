#include <sharded/algorithm/partial_results.hpp>
#include <sharded/algorithm/reduction.hpp>

#include <vector>

namespace sharded::detail {
namespace {

const stream& root_stream(const result_call& call) noexcept {
  return call.results.front().owner->home();
}

/// Each piece climbs the tree as far as it pays, and writes what is left to the table returned.
region enqueue_subtrees(const result_call& call, std::span<const raw_operand> operands,
                        const reduction_stages& stages, std::span<const piece> pieces,
                        scratch& memory) {
  std::vector<pass_plan> plans;
  plans.reserve(pieces.size());
  std::size_t count = 0;
  for (const piece& range : pieces) {
    plans.push_back(plan_passes(range.begin, range.begin + range.size, stages.first_levels,
                                stages.later_levels));
    count += plans.back().cover.size();
  }
  const region table = memory.take(root_stream(call).place(), count * stages.node_bytes);
  batch work(group_access::state(*call.group), call.from);
  for (std::size_t i = 0, offset = 0; i < pieces.size(); ++i) {
    const piece& range = pieces[i];
    const region nodes = table.part(offset, plans[i].cover.size() * stages.node_bytes);
    const region partials = memory.take(range.on.place(), plans[i].partials * stages.value_bytes);
    range.add_to(work, operands, stages.subtrees(range, plans[i].cover, nodes, partials))
        .writes(nodes)
        .writes(partials);
    offset += nodes.bytes;
  }
  work.run(blocking::no);
  return table;
}

}  // namespace

void enqueue_reduction(const result_call& call, std::span<const raw_operand> operands,
                       const reduction_stages& stages) {
  batch work(group_access::state(*call.group), call.from);
  const auto join = [&](const region& table) {
    work.add(root_stream(call), stages.fold(table, {}, {}))
        .updates(table)
        .uses(call.inputs, access_mode::read)
        .uses(call.results, access_mode::write);
    work.run(blocking::no);
  };
  const auto own = [&](std::span<const piece> pieces, scratch& memory, const region* slot) {
    const region table = enqueue_subtrees(call, operands, stages, pieces, memory);
    if (slot == nullptr) {
      join(table);
    } else if (!pieces.empty()) {
      const leaf_range leaves{pieces.front().begin, pieces.back().begin + pieces.back().size};
      work.add(root_stream(call), stages.fold(table, leaves, *slot)).updates(table).writes(*slot);
      work.run(blocking::no);
    }
  };
  const auto slot_bytes = [&](std::size_t begin, std::size_t end) {
    return leaf_range{begin, end}.subtree_count() * stages.node_bytes;
  };
  run_reduction_steps(call, operands, {std::cref(slot_bytes), std::cref(own), std::cref(join)});
}

}  // namespace sharded::detail
