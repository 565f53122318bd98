#include <sharded/algorithm/sums_then.hpp>
#include <sharded/core/fail.hpp>

namespace sharded::detail {

last_step plan_last_step(located<place_group> group, std::string_view call,
                         std::span<const raw_operand> operands, const raw_array* flag) {
  for (const raw_operand& operand : operands) {
    operand.array->check_group(group_access::state(*group), call, "an operand");
    if (operand.array->size() != 1) {
      refuse(call, "an array among the scalars has ", operand.array->size(),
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
    flag->check_group(group_access::state(*group), call, "the stop flag");
    last.call.inputs.push_back(flag->at(0).memory);
  }
  return last;
}

}  // namespace sharded::detail
