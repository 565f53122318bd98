#include "sim/options.hpp"

#include <sharded/detail/core/checks.hpp>

#include <bit>
#include <cmath>

namespace sharded::detail::simulated {
namespace {

constexpr std::string_view subject = "sim::options";

void check_shape(const sim::options& options) {
  const std::size_t devices = options.devices;
  const std::size_t domains = options.domains;
  if (devices == 0 || domains == 0 || domains > max_places / devices) {
    refuse(subject, "devices is ", devices, " and domains is ", domains, "; ask for 1 to ",
           max_places, " places in all");
  }
}

void check_length(std::string_view field, std::size_t length, std::size_t places) {
  if (length != 0 && length != places) {
    refuse(subject, field, " has ", length, " entries for ", places,
           " places; give one a place, or none");
  }
}

void check_cost(std::string_view field, double seconds) {
  if (!std::isfinite(seconds) || seconds < 0) {
    refuse(subject, "costs.", field, " is ", seconds, "; a cost is finite and not negative");
  }
}

void check_fault(std::string_view field, const std::optional<std::size_t>& index) {
  // Comparing the optional itself lets g++ branch on the unset value, which Valgrind reports.
  if (index.value_or(1) == 0) {
    refuse("sim::faults", field, " is 0; calls count from 1, and no value means no fault");
  }
}

}  // namespace

void validate(const sim::options& options) {
  check_shape(options);
  const std::size_t places = options.devices * options.domains;
  check_length("speeds", options.speeds.size(), places);
  check_length("capacities", options.capacities.size(), places);
  for (std::size_t i = 0; i < options.speeds.size(); ++i) {
    if (!std::isfinite(options.speeds[i]) || options.speeds[i] <= 0) {
      refuse(subject, "speeds[", i, "] is ", options.speeds[i], "; a speed is finite and positive");
    }
  }
  if (!std::has_single_bit(options.granularity)) {
    refuse(subject, "granularity is ", options.granularity, "; give a power of two");
  }
  check_cost("per_task", options.costs.per_task);
  check_cost("per_byte", options.costs.per_byte);
  check_cost("per_row", options.costs.per_row);
  check_cost("per_nonzero", options.costs.per_nonzero);
  check_cost("per_scattered_gather", options.costs.per_scattered_gather);
  validate(options.faults);
}

void validate(const sim::faults& faults) {
  check_fault("fail_allocation", faults.fail_allocation);
  check_fault("fail_submit", faults.fail_submit);
  check_fault("drop_wait", faults.drop_wait);
}

std::vector<place> make_places(const sim::options& options) {
  std::vector<place> places;
  for (std::size_t device = 0; device < options.devices; ++device) {
    for (std::size_t domain = 0; domain < options.domains; ++domain) {
      places.push_back({.device = static_cast<int>(device),
                        .domain = static_cast<int>(domain),
                        .device_name = "simulator"});
    }
  }
  return places;
}

}  // namespace sharded::detail::simulated
