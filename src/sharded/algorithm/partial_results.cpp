#include <sharded/algorithm/partial_results.hpp>
#include <sharded/comm/distribution.hpp>
#include <sharded/places/eager_scope.hpp>

#include <numeric>
#include <optional>
#include <vector>

namespace sharded::detail {
namespace {

std::vector<piece> pieces_of(const result_call& call, std::span<const raw_operand> operands) {
  if (call.failure) {
    std::rethrow_exception(call.failure);
  }
  return cut_into_pieces(*call.group, operands, call.from.label, call_scope::all_processes);
}

void reduce_over_processes(const result_call& call, std::span<const raw_operand> operands,
                           const reduction_steps& steps, const distribution& owners) {
  std::optional<scratch> memory;
  region table;
  const std::unique_ptr<call_group> gather = owners.streams().begin_group();
  const auto fill_slot = [&] {
    const std::vector<piece> pieces = pieces_of(call, operands);
    const stream& home = call.results.front().owner->home();
    std::vector<std::size_t> sizes(owners.processes().size());
    for (std::size_t rank = 0; rank < sizes.size(); ++rank) {
      sizes[rank] = steps.slot_bytes(owners.first(rank), owners.first(rank + 1));
    }
    table = memory.emplace(*call.group, call.from, pieces, call.results)
                .take(home.place(), std::reduce(sizes.begin(), sizes.end()));
    std::vector<region> slots;
    for (std::size_t offset = 0; const std::size_t bytes : sizes) {
      slots.push_back(table.part(offset, bytes));
      offset += bytes;
    }
    const std::size_t rank = owners.processes().rank();
    steps.own(pieces, *memory, &slots[rank]);
    gather->add({call.from, home, rank, verb_flow::all_pairs, 0, {slots[rank]}, slots});
    gather->reserve();
  };
  if (owners.streams().can_capture()) {
    fill_slot();
  } else {
    const eager_scope scope(group_access::state(*call.group), call.from.label,
                            blocking_transport_remedy);
    owners.processes().together([&] {
      fill_slot();
      call.results.front().owner->home().sync();  // A callable's exception comes out here.
    });
  }
  gather->enqueue();
  steps.join(table);
}

}  // namespace

void run_reduction_steps(const result_call& call, std::span<const raw_operand> operands,
                         const reduction_steps& steps) {
  if (const std::shared_ptr<const distribution>& owners = first_array(operands).owners()) {
    reduce_over_processes(call, operands, steps, *owners);
    return;
  }
  const std::vector<piece> pieces = pieces_of(call, operands);
  scratch memory(*call.group, call.from, pieces, call.results);
  steps.own(pieces, memory, nullptr);
}

}  // namespace sharded::detail
