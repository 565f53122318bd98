#pragma once

#include <sharded/engine/ranges.hpp>
#include <sharded/kernels/elementwise.hpp>

#include <concepts>
#include <cstddef>
#include <source_location>
#include <type_traits>
#include <vector>

namespace sharded {
inline namespace SHARDED_COMPILER_MODE {

/// `out[i] = function(in[i])` on each rank, with nothing sent. A rank's output may be the very same
/// elements as its input; any other overlap is refused. Only enqueues.
template <detail::communicator_range Comms, detail::environment_range Environments,
          detail::input_iterators Inputs, detail::size_range Sizes,
          detail::output_iterators Outputs, class Function>
  requires std::convertible_to<
      std::invoke_result_t<const Function&, const detail::pointee_t<Inputs>&>,
      detail::pointee_t<Outputs>>
void transform(const Comms& communicators, const Environments& environments, const Inputs& inputs,
               const Sizes& sizes, const Outputs& outputs, const Function& function,
               std::source_location where = std::source_location::current()) {
  using from = detail::pointee_t<Inputs>;
  using to = detail::pointee_t<Outputs>;
  using cursors = detail::cursors<detail::element_cursor<detail::access_mode::write, to>,
                                  detail::element_cursor<detail::access_mode::read, from>>;
  using kernel = detail::elementwise_twin<cursors, detail::assign_result<Function>>;
  const detail::team ranks = detail::make_team(communicators, environments, {"transform", where});
  const std::vector<detail::region> in = detail::operands_of(ranks, "inputs", inputs, sizes);
  const std::vector<detail::region> out = detail::operands_of(ranks, "outputs", outputs, sizes);
  ranks.check_apart(in, out);
  detail::batch work(ranks.group(), ranks.site);
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (in[i].bytes != 0) {
      const cursors at{{{out[i].as<to>()}}, {{in[i].as<from>()}}};
      work.add(ranks.members[i].at.on,
               detail::make_entries(kernel{in[i].bytes / sizeof(from), at, {function}}))
          .reads(in[i])
          .writes(out[i]);
    }
  }
  work.run(blocking::no);
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
