#include "caller.hpp"

#include <ostream>

namespace caller {

void simulator(std::ostream& out) {
  const sim::cost_model costs{
      .per_task = 1, .per_byte = 1, .per_row = 1, .per_nonzero = 1, .per_scattered_gather = 1};
  const sim::faults faults{.fail_allocation = 1, .fail_submit = 2, .drop_wait = 3};
  const place_group group = place_group::simulated(sim::options{.devices = 1,
                                                                .domains = 2,
                                                                .seed = 7,
                                                                .speeds = {1, 0.5},
                                                                .capacities = {4096, 4096},
                                                                .granularity = 256,
                                                                .costs = costs,
                                                                .faults = faults,
                                                                .hazard_checks = sim::checks::off,
                                                                .trace = sim::tracing::on});
  gives<sim::checks>(sim::checks::on, sim::checks::thorough);
  gives<sim::tracing>(sim::tracing::off);
  sim::inject(group, faults);
  const auto made = sim::counts(group);
  gives<size_t>(made.allocations, made.submits, made.waits);
  sim::write_trace(group, out);
  sim::for_each_schedule(2, [](const place_group& /*group*/) {});
  sim::for_each_schedule(2, [](const place_group& /*group*/) { return true; }, {.domains = 1});
}

}  // namespace caller
