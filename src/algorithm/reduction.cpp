#include <sharded/algorithm/sums_then.hpp>
#include <sharded/detail/algorithm/reduction.hpp>
#include <sharded/detail/algorithm/results.hpp>
#include <sharded/detail/core/checks.hpp>

#include "algorithm/partial_results.hpp"
#include "algorithm/temporaries.hpp"
#include "array/buffer.hpp"
#include "comm/distribution.hpp"
#include "comm/join_rounds.hpp"
#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <vector>

namespace sharded::detail {
namespace {

/// Results up to this size are written straight to the host, which saves the time of a copy.
constexpr std::size_t direct_bytes = 4096;

}  // namespace

result_call into_arrays(located<place_group> group, std::string_view call,
                        std::initializer_list<const raw_array*> results) {
  result_call made{
      .group = &*group, .from = {.label = call, .where = group.where()}, .results = {}};
  for (const raw_array* result : results) {
    result->check_group(internals::state(*group), call, "the result");
    if (std::ranges::count(results, result) > 1) {
      refuse(call, "one scalar is given for two results; give each result its own");
    }
    for (const region& part : result->regions(0, result->size())) {
      made.results.push_back(part);
    }
  }
  return made;
}

struct host_result::state {
  struct memory {
    host_buffer pinned;
    temp_buffer on_place;
  };

  state(const place_group& group, std::string_view call)
      : scope(internals::state(group), call, "use its `_into` form"), kept(group) {}

  eager_scope scope;
  pooled<memory> kept;
};

host_result::host_result(located<place_group> group, std::string_view call, std::size_t bytes)
    : state_(std::make_unique<state>(*group, call)),
      call_{.group = &*group,
            .from = {.label = call, .where = group.where()},
            .results = {region()},
            .blocks = true} {
  state::memory& kept = *state_->kept;
  call_.failure = quietly([&] {
    if (bytes <= direct_bytes) {
      call_.results[0] = kept.pinned.reserve(group->stream(0), bytes, call_.from);
    } else {
      grow(kept.on_place, group->stream(0), std::bit_ceil(bytes), call_.from);
      call_.results[0] = kept.on_place.memory.part(0, bytes);
    }
  });
}

host_result::~host_result() = default;

void host_result::fetch(std::span<std::byte> host) {
  if (host.size() <= direct_bytes) {
    state_->kept->pinned.wait();
    std::ranges::copy(on_host(call_.results[0]), host.begin());
  } else {
    copy_now(copy_kind::place_to_host, untracked(host.data(), host.size()), call_.results[0],
             call_.from);
  }
}

std::vector<piece> pieces_of(const result_call& call, std::span<const raw_operand> operands) {
  if (call.failure) {
    std::rethrow_exception(call.failure);
  }
  return cut_into_pieces(*call.group, operands, call.from.label, call_scope::all_processes);
}

namespace {

/// One round of a reduction across processes, ready to be enqueued.
struct planned_round {
  leaf_range leaves;
  region table;
  region own_slot;
  std::unique_ptr<call_group> messages;
};

planned_round plan_round(const result_call& call, const distribution& owners,
                         const join_round& round, const partial_results& steps, scratch& memory) {
  const stream& home = root_stream(call);
  const std::size_t rank = owners.processes().rank();
  std::vector<std::size_t> starts{0};
  for (const auto& [first, last] : round.runs) {
    starts.push_back(starts.back() + steps.slot_bytes(owners.first(first), owners.first(last)));
  }
  const region table = memory.take(home.place(), starts.back());
  const auto slot = [&](std::size_t k) { return table.part(starts[k], starts[k + 1] - starts[k]); };
  planned_round planned{
      .leaves = {owners.first(round.runs.front().first), owners.first(round.runs.back().last)},
      .table = table,
      .own_slot = slot(round.own_run),
      .messages = owners.streams().begin_group()};
  for (std::size_t k = 0; k < round.runs.size(); ++k) {
    if (k != round.own_run) {
      planned.messages->add(
          {call.from, home, rank, verb_flow::from_peer, round.sources[k], {}, {slot(k)}});
    }
  }
  for (const std::size_t target : round.targets) {
    planned.messages->add(
        {call.from, home, rank, verb_flow::to_peer, target, {planned.own_slot}, {}});
  }
  planned.messages->reserve();
  return planned;
}

}  // namespace

void reduce_over_processes(const result_call& call, std::span<const raw_operand> operands,
                           const partial_results& steps) {
  const distribution& owners = *first_array(operands).owners();
  const process_group& processes = owners.processes();
  std::optional<scratch> memory;
  std::vector<planned_round> rounds;
  const auto fill_slot = [&] {
    const std::vector<piece> pieces = pieces_of(call, operands);
    memory.emplace(*call.group, call.from, pieces, call.results);
    for (const join_round& round : join_rounds(processes.rank(), processes.size())) {
      rounds.push_back(plan_round(call, owners, round, steps, *memory));
    }
    steps.fill(pieces, *memory, rounds.front().own_slot);
  };
  if (!owners.streams().can_capture()) {
    const eager_scope scope(internals::state(*call.group), call.from.label,
                            blocking_transport_remedy);
    processes.together([&] {
      fill_slot();
      root_stream(call).sync();  // A callable's exception comes out here.
    });
  } else if (call.blocks) {
    processes.together(fill_slot);
  } else {
    fill_slot();
  }
  for (std::size_t k = 0; k < rounds.size(); ++k) {
    rounds[k].messages->enqueue();
    if (k + 1 < rounds.size() && rounds[k + 1].own_slot.bytes != 0) {
      steps.merge(rounds[k].table, rounds[k].leaves, rounds[k + 1].own_slot);
    }
  }
  steps.join(rounds.back().table);
}

namespace {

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
  batch work(internals::state(*call.group), call.from);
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

/// Joins a table of subtrees that covers all terms, and stores the result.
void enqueue_root(const result_call& call, const reduction_stages& stages, const region& table) {
  batch work(internals::state(*call.group), call.from);
  work.add(root_stream(call), stages.fold(table, {}, {}))
      .updates(table)
      .uses(call.inputs, access_mode::read)
      .uses(call.results, access_mode::write);
  work.run(blocking::no);
}

}  // namespace

void enqueue_reduction(const result_call& call, std::span<const raw_operand> operands,
                       const reduction_stages& stages) {
  if (!first_array(operands).owners()) {
    const std::vector<piece> pieces = pieces_of(call, operands);
    scratch memory(*call.group, call.from, pieces, call.results);
    enqueue_root(call, stages, enqueue_subtrees(call, operands, stages, pieces, memory));
    return;
  }
  const auto slot_bytes = [&](std::size_t begin, std::size_t end) {
    return leaf_range{begin, end}.subtree_count() * stages.node_bytes;
  };
  const auto merge = [&](const region& table, leaf_range leaves, const region& slot) {
    batch work(internals::state(*call.group), call.from);
    work.add(root_stream(call), stages.fold(table, leaves, slot)).updates(table).writes(slot);
    work.run(blocking::no);
  };
  const auto fill = [&](std::span<const piece> pieces, scratch& memory, const region& slot) {
    const region table = enqueue_subtrees(call, operands, stages, pieces, memory);
    if (!pieces.empty()) {
      merge(table, {pieces.front().begin, pieces.back().begin + pieces.back().size}, slot);
    }
  };
  const auto join = [&](const region& table) { enqueue_root(call, stages, table); };
  reduce_over_processes(call, operands, {slot_bytes, fill, merge, join});
}

last_step plan_last_step(located<place_group> group, std::string_view call,
                         std::span<const raw_operand> operands, const raw_array* flag) {
  for (const raw_operand& operand : operands) {
    operand.array->check_group(internals::state(*group), call, "an operand");
    if (operand.array->size() != 1) {
      refuse(call, "an array passed as a scalar has ", operand.array->size(),
             " elements; slice it to one");
    }
  }
  last_step last{.at = cut_into_pieces(*group, operands, call).front(),
                 .call = into_arrays(group, call, {})};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].mode != access_mode::read) {
      last.call.results.push_back(last.at.parts[i]);
    }
    if (operands[i].mode != access_mode::write) {
      last.call.inputs.push_back(last.at.parts[i]);
    }
  }
  if (last.call.results.empty()) {
    refuse(call, "no scalar is written, so the sums would be lost; mark one writes or updates");
  }
  if (flag != nullptr) {
    flag->check_group(internals::state(*group), call, "the stop flag");
    last.call.inputs.push_back(flag->at(0).memory);
  }
  return last;
}

}  // namespace sharded::detail
