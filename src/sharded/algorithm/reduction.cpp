#include <sharded/algorithm/reduction.hpp>
#include <sharded/algorithm/scratch.hpp>

#include <vector>

namespace sharded::detail {
namespace {

/// One reduction's pieces, and how far each climbs the tree.
class tree_climb {
 public:
  tree_climb(const result_call& call, std::span<const raw_operand> operands,
             const reduction_stages& stages, const reduction_peers* peers)
      : call_(&call),
        operands_(operands),
        stages_(&stages),
        pieces_(cut_into_pieces(*call.group, operands, call.from.label)) {
    plans_.reserve(pieces_.size());
    for (const piece& range : pieces_) {
      const std::size_t begin = (peers != nullptr ? peers->first_term() : 0) + range.begin;
      // Every process is sent what is left, so there another pass is always worth its time.
      plans_.push_back(plan_passes(begin, begin + range.size, stages.first_levels,
                                   stages.later_levels, peers != nullptr ? 1 : few_tiles));
      table_bytes_ += plans_.back().cover.size() * stages.node_bytes;
    }
  }

  [[nodiscard]] std::size_t table_bytes() const noexcept { return table_bytes_; }
  [[nodiscard]] scratch lend_scratch() const {
    return {*call_->group, call_->from, pieces_, call_->results};
  }

  void enqueue_subtrees(scratch& memory, const region& table) const {
    batch work(group_access::state(*call_->group), call_->from);
    std::size_t offset = 0;
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      const piece& range = pieces_[i];
      const region nodes = table.part(offset, plans_[i].cover.size() * stages_->node_bytes);
      const region partials =
          memory.take(range.on.place(), plans_[i].partials * stages_->value_bytes);
      range.add_to(work, operands_, stages_->subtrees(range, plans_[i].cover, nodes, partials))
          .writes(nodes)
          .writes(partials);
      offset += nodes.bytes;
    }
    work.run(blocking::no);
  }

  [[nodiscard]] const stream& root_stream() const noexcept {
    return call_->results.front().owner->home();
  }

  void enqueue_root(const region& table) const {
    batch work(group_access::state(*call_->group), call_->from);
    work.add(root_stream(), stages_->root(table, table.bytes / stages_->node_bytes))
        .updates(table)
        .uses(call_->inputs, access_mode::read)
        .uses(call_->results, access_mode::write);
    work.run(blocking::no);
  }

 private:
  const result_call* call_;
  std::span<const raw_operand> operands_;
  const reduction_stages* stages_;
  std::vector<piece> pieces_;
  std::vector<pass_plan> plans_;
  std::size_t table_bytes_ = 0;
};

}  // namespace

void enqueue_reduction(const result_call& call, std::span<const raw_operand> operands,
                       const reduction_stages& stages) {
  reduction_peers* const peers = reduction_peers::current();
  const tree_climb climb(call, operands, stages, peers);
  if (peers == nullptr) {
    scratch memory = climb.lend_scratch();
    const region table = memory.take(climb.root_stream().place(), climb.table_bytes());
    climb.enqueue_subtrees(memory, table);
    climb.enqueue_root(table);
    return;
  }
  const region own = peers->own_table(climb.table_bytes(), call.from);
  {
    scratch memory = climb.lend_scratch();  // It must end before the host waits.
    climb.enqueue_subtrees(memory, own);
  }
  climb.enqueue_root(peers->join_tables(own, call.from));
}

}  // namespace sharded::detail
