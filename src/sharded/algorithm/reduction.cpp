#include <sharded/algorithm/reduction.hpp>
#include <sharded/algorithm/scratch.hpp>

#include <vector>

namespace sharded::detail {

void enqueue_reduction(const result_call& call, std::span<const raw_operand> operands,
                       const reduction_stages& stages) {
  const std::vector<piece> pieces = cut_into_pieces(*call.group, operands, call.from.label);
  std::vector<pass_plan> plans;
  plans.reserve(pieces.size());
  std::size_t node_count = 0;
  for (const piece& range : pieces) {
    plans.push_back(plan_passes(range.begin, range.begin + range.size, stages.first_levels,
                                stages.later_levels));
    node_count += plans.back().cover.size();
  }

  scratch memory(*call.group, call.from, pieces, call.results);
  const stream& home = call.results.front().owner->home();
  const region table = memory.take(home.place(), node_count * stages.node_bytes);
  batch work(group_access::state(*call.group), call.from);
  std::size_t offset = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const region nodes = table.part(offset, plans[i].cover.size() * stages.node_bytes);
    const region partials =
        memory.take(pieces[i].on.place(), plans[i].partials * stages.value_bytes);
    pieces[i]
        .add_to(work, operands, stages.subtrees(pieces[i], plans[i].cover, nodes, partials))
        .writes(nodes)
        .writes(partials);
    offset += nodes.bytes;
  }
  work.run(blocking::no);

  work.add(home, stages.root(table, node_count))
      .updates(table)
      .uses(call.inputs, access_mode::read)
      .uses(call.results, access_mode::write);
  work.run(blocking::no);
}

}  // namespace sharded::detail
