#include <sharded/core/fail.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/sim.hpp>

namespace sharded::sim {
namespace {

detail::simulation& simulator_of(const place_group& group, std::string_view call) {
  detail::simulation* const simulator = detail::group_access::state(group).engine().simulator();
  if (simulator == nullptr) {
    detail::fail(error_code::unsupported, call,
                 "the group runs on a GPU; use place_group::simulated");
  }
  return *simulator;
}

}  // namespace

void inject(const place_group& group, const faults& chosen) {
  simulator_of(group, "sim::inject").inject(chosen);
}

call_counts counts(const place_group& group) {
  return simulator_of(group, "sim::counts").counts();
}

void write_trace(const place_group& group, std::ostream& out) {
  simulator_of(group, "sim::write_trace").write_trace(out);
}

}  // namespace sharded::sim
