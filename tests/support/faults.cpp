#include "tests/support/faults.hpp"

#include <sharded/detail/core/checks.hpp>
#include <sharded/places/place_group.hpp>
#include <sharded/places/simulator.hpp>

#include "runtime/factory.hpp"
#include "sim/sim_backend.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/recording_backend.hpp"
#include "tests/support/settings.hpp"

#include <sstream>
#include <string>
#include <vector>

namespace sharded::test {
namespace {

struct outcome {
  sim::call_counts calls{};  // Of the operation's first try.
  bool right = false;
  bool failed = false;              // The first try threw the injected fault.
  std::vector<std::size_t> held{};  // Bytes a place, once the scenario's objects are gone.
  std::string hazard{};
  std::string teardown_log{};
  bool oracle_objects = false;
  bool could_reclaim = false;
};

bool is_injected(const error& failure, const sim::faults& faults) {
  return (faults.fail_allocation && failure.code() == error_code::out_of_memory) ||
         (faults.fail_submit && failure.code() == error_code::backend_failure);
}

void try_with_faults(const place_group& group, const sim::faults& faults,
                     const std::function<void()>& operation, outcome& result) {
  const sim::call_counts before = sim::counts(group);
  sim::inject(group, faults);
  try {
    operation();
  } catch (const error& failure) {
    if (!is_injected(failure, faults)) {
      throw;
    }
    result.failed = true;
  }
  sim::inject(group, {});
  const sim::call_counts after = sim::counts(group);
  result.calls = {.allocations = after.allocations - before.allocations,
                  .submits = after.submits - before.submits,
                  .waits = after.waits - before.waits};
  // Nothing synchronizes here, so the retry must be ordered after what the failure left running.
  if (result.failed) {
    operation();
  }
}

void play_on(place_group group, const scenario& play, const sim::faults& faults, recording& oracle,
             outcome& result) {
  try {
    result.right = play(group, [&](const std::function<void()>& operation) {
      if (faults.drop_wait) {
        oracle.dropped_wait = sim::counts(group).waits + *faults.drop_wait;
      }
      try_with_faults(group, faults, operation, result);
    });
    group.check();
  } catch (const sim::hazard_error& hazard) {
    result.hazard = hazard.what();
  }
  for (std::size_t place = 0; place < group.size(); ++place) {
    result.held.push_back(group.memory_usage(place).bytes);
  }
}

outcome play_with(const scenario& play, const sim::faults& faults) {
  // Small granules give every place a part of a small contiguous array, and with no fixed cost a
  // task even a small matrix is worth rebalancing.
  const sim::options options{
      .domains = 3, .seed = settings().seed, .granularity = 64, .costs = {.per_task = 0}};
  outcome result;
  recording oracle;
  std::ostringstream log;
  play_on(detail::make_group(record_calls(detail::make_sim_backend(options, log), oracle)), play,
          faults, oracle, result);
  result.teardown_log = log.str();
  result.oracle_objects = !oracle.findings.empty();
  result.could_reclaim = oracle.could_reclaim;
  return result;
}

// Empty if the run was as good as the one with no fault should be.
std::string flaw_of(const outcome& result, const outcome& control) {
  if (!result.hazard.empty() || !result.teardown_log.empty()) {
    return result.hazard + result.teardown_log;
  }
  if (result.held != control.held) {
    return "the group is left holding a different amount of memory";
  }
  return result.right ? "" : "the result is wrong";
}

// The library gets over a failed allocation if and only if it has a retired range to reclaim.
std::string flaw_after_failure(const outcome& result, const outcome& control) {
  if (result.failed == result.could_reclaim) {
    return result.failed ? "it threw though it could have reclaimed memory" : "nothing was thrown";
  }
  return flaw_of(result, control);
}

std::string flaw_against_oracle(const outcome& result, const outcome& control) {
  if (!result.oracle_objects) {
    return flaw_of(result, control);
  }
  const bool reported =
      !result.hazard.empty() || result.teardown_log.find("check()") != std::string::npos;
  return reported ? "" : "the oracle found a hazard that was not reported";
}

}  // namespace

fault_sites try_faults(const scenario& play, std::vector<std::string>& problems) {
  const auto note = [&problems](const std::string& flaw, const auto&... fault) {
    if (!flaw.empty()) {
      problems.push_back(detail::concat(fault..., ": ", flaw));
    }
  };
  const outcome control = play_with(play, {});
  note(
      control.oracle_objects ? "a hazard: " + flaw_of(control, control) : flaw_of(control, control),
      "with no fault");
  fault_sites sites{.allocations = control.calls.allocations,
                    .submits = control.calls.submits,
                    .waits = control.calls.waits};
  for (std::size_t index = 1; index <= sites.allocations; ++index) {
    note(flaw_after_failure(play_with(play, {.fail_allocation = index}), control),
         "failing allocation ", index);
  }
  for (std::size_t index = 1; index <= sites.submits; ++index) {
    note(flaw_after_failure(play_with(play, {.fail_submit = index}), control), "failing submit ",
         index);
  }
  for (std::size_t index = 1; index <= sites.waits; ++index) {
    const outcome result = play_with(play, {.drop_wait = index});
    note(flaw_against_oracle(result, control), "dropping wait ", index);
    sites.needed_waits += result.oracle_objects ? 1U : 0U;
  }
  return sites;
}

fault_sites check_faults(const scenario& play) {
  std::vector<std::string> problems;
  const fault_sites sites = try_faults(play, problems);
  for (const std::string& problem : problems) {
    FAIL_CHECK(problem);
  }
  CHECK(sites.allocations + sites.submits + sites.waits > 0);
  return sites;
}

}  // namespace sharded::test
