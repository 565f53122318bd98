#include <sharded/algorithm/for_each.hpp>
#include <sharded/detail/algorithm/pieces.hpp>
#include <sharded/detail/core/checks.hpp>
#include <sharded/places/place_group.hpp>

#include "comm/distribution.hpp"
#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

#include <algorithm>
#include <optional>

namespace sharded::detail {
namespace {

bool is_array(const raw_operand& operand) noexcept {
  return operand.role == operand_role::elements;
}

bool is_written(const raw_operand& operand) noexcept {
  return operand.mode != access_mode::read;
}

const raw_operand& leader(std::span<const raw_operand> operands) {
  const auto rank = [](const raw_operand& operand) {
    return (is_array(operand) ? 2 : 0) + (is_written(operand) ? 1 : 0);
  };
  return *std::ranges::max_element(operands, {}, rank);
}

/// The outcome is the same on every rank.
void check_distributed_alike(const raw_array& array, const raw_array& model,
                             std::string_view call) {
  if (!array.owners() != !model.owners()) {
    refuse(call,
           "one array is spread over processes and another is not; pass local() of the distributed "
           "one");
  }
  if (array.owners() != model.owners()) {
    array.owners()->check_matches(*model.owners(), 1, call, "an array", "the others");
  }
}

void check_shapes(const group_state& group, std::span<const raw_operand> operands,
                  const raw_operand& lead, std::string_view call, call_scope scope) {
  for (const raw_operand& operand : operands) {
    if (scope == call_scope::all_processes && operand.array->owners()) {
      operand.array->local().check_group(group, call, "an operand");
    } else {
      operand.array->check_group(group, call, "an operand");
    }
  }
  for (const raw_operand& operand : operands) {
    if (is_array(operand)) {
      check_distributed_alike(*operand.array, *lead.array, call);
    }
    if (is_array(operand) && operand.array->size() != lead.array->size()) {
      const char* const other = is_written(operand) == is_written(lead) ? "another" : "an input";
      refuse(call, is_written(lead) ? "an output" : "an input", " has ", lead.array->size(),
             " elements and ", other, ' ', operand.array->size(),
             "; they must be equal, so slice the longer");
    }
  }
}

/// Two indices run in no particular order, so no byte that one writes may be used by another.
void check_overlap(std::span<const raw_operand> operands, std::span<const piece> pieces,
                   std::string_view call) {
  for (std::size_t out = 0; out < operands.size(); ++out) {
    for (std::size_t other = 0; other < operands.size() && is_written(operands[out]); ++other) {
      if (other == out) {
        continue;
      }
      small_vector<region, 4> written;
      small_vector<region, 4> used;
      for (const piece& range : pieces) {
        const region& own = range.parts[out];
        const region& part = range.parts[other];
        written.push_back(own);
        if (own.data != part.data || own.bytes != part.bytes || is_written(operands[other])) {
          used.push_back(part);
        }
      }
      if (overlap(written, used)) {
        refuse(call,
               "an output overlaps another operand; it must be exactly the same elements as an "
               "input, or an array of its own");
      }
    }
  }
}

}  // namespace

step& piece::add_to(batch& work, std::span<const raw_operand> operands,
                    task_entries entries) const {
  step& task = work.add(on, std::move(entries));
  for (std::size_t i = 0; i < operands.size(); ++i) {
    task.uses(parts[i], operands[i].mode);
  }
  return task;
}

const raw_array& first_array(std::span<const raw_operand> operands) noexcept {
  const auto found = std::ranges::find_if(operands, is_array);
  return *(found != operands.end() ? found : operands.begin())->array;
}

std::vector<piece> cut_into_pieces(const place_group& group, std::span<const raw_operand> operands,
                                   std::string_view call, call_scope scope) {
  const raw_operand& lead = leader(operands);
  check_shapes(internals::state(group), operands, lead, call, scope);
  const auto shard_at = [](const raw_operand& operand, std::size_t index) -> const extent& {
    return *std::ranges::upper_bound(operand.array->extents(), is_array(operand) ? index : 0, {},
                                     &extent::end);
  };

  std::vector<piece> pieces;
  pieces.reserve(lead.array->extents().size());
  for (std::size_t begin = 0; begin < lead.array->size(); begin += pieces.back().size) {
    std::size_t end = lead.array->size();
    for (const raw_operand& operand : operands) {
      end = is_array(operand) ? std::min(end, shard_at(operand, begin).end) : end;
    }
    piece& next = pieces.emplace_back(shard_at(lead, begin).home(),
                                      lead.array->global_offset() + begin, end - begin);
    for (const raw_operand& operand : operands) {
      const extent& shard = shard_at(operand, begin);
      const std::size_t width = operand.array->type().size;
      next.parts.push_back(is_array(operand)
                               ? shard.memory.part((begin - shard.begin) * width, next.size * width)
                               : shard.memory);
    }
  }
  check_overlap(operands, pieces, call);
  return pieces;
}

namespace {

/// Unless the call is being captured, it also opens `visiting`.
void claim_shards(group_state& group, const raw_array& array,
                  std::optional<eager_scope>& visiting) {
  call_streams homes;
  for (const extent& shard : array.extents()) {
    add_once(homes.used, shard.memory.owner->home_state());
  }
  const sequencer order(group, "for_each_shard", homes);
  if (order.capture() == nullptr && !visiting) {
    // The visitor's own kernels would land in a capture that another thread began.
    visiting.emplace(group, "for_each_shard", eager_scope::checked());
  }
  for (const extent& shard : array.extents()) {
    order.names(shard.memory.container);
    order.claim(*shard.memory.owner);
  }
}

}  // namespace

void visit_shards(located<place_group> group, const raw_array& array,
                  const std::function<void(std::size_t)>& visit, blocking mode) {
  group_state& state = internals::state(*group);
  array.check_group(state, "for_each_shard", "the array");
  const eager_scope eager(state, "for_each_shard", mode);
  std::optional<eager_scope> visiting;
  claim_shards(state, array, visiting);
  const std::exception_ptr failure = quietly([&] {
    for (std::size_t i = 0; i < array.extents().size(); ++i) {
      if (array.at(i).size() != 0) {
        const place_scope scope(*group, array.at(i).home().place());
        visit(i);
      }
    }
  });
  // Also after a failure, as the earlier shards have work enqueued.
  claim_shards(state, array, visiting);
  if (failure) {
    std::rethrow_exception(failure);
  }
  if (mode == blocking::yes) {
    sync({&array});
  }
}

}  // namespace sharded::detail
