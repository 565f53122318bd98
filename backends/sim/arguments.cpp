#include "sim/arguments.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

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
           " places; give one per place, or none");
  }
}

void check_cost(std::string_view field, double seconds) {
  if (!std::isfinite(seconds) || seconds < 0) {
    refuse(subject, "costs.", field, " is ", seconds, "; a cost must be finite and not negative");
  }
}

void check_fault(std::string_view field, const std::optional<std::size_t>& index) {
  // Comparing the optional itself lets g++ branch on the unset value, which Valgrind reports.
  if (index.value_or(1) == 0) {
    refuse("sim::faults", field, " is 0; calls count from 1, so leave it unset for no fault");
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
      refuse(subject, "speeds[", i, "] is ", options.speeds[i],
             "; a speed must be finite and positive");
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

void check_place(std::string_view call, std::size_t place, std::size_t places) {
  if (place >= places) {
    refuse(call, "there is no place ", place, "; the group has ", places);
  }
}

void check_runs(std::size_t bytes, std::span<const granule_run> runs, std::size_t granularity,
                std::size_t places, const origin& from) {
  std::size_t unbacked = bytes;
  for (const granule_run& run : runs) {
    check_place(from.label, run.place, places);
    if (run.bytes % granularity != 0) {
      refuse(from.label, "a run of ", run.bytes, " bytes is not whole granules of ", granularity);
    }
    unbacked -= std::min(unbacked, run.bytes);
  }
  if (unbacked != 0) {
    refuse(from.label, "the runs leave the last ", unbacked, " bytes without a place");
  }
}

operation make_operation(task work) {
  if (!work.entries.host) {
    refuse(work.label, "the task has no host entry; give the simulator a host function to run");
  }
  if (const std::size_t stages = work.entries.grid.stages; stages != 1) {
    work.entries.host = [stages, entry = std::move(work.entries.host)](host_launch launch) {
      for (; launch.stage < stages; ++launch.stage) {
        entry(launch);
      }
    };
  }
  operation made{.label = std::move(work.label),
                 .where = work.where,
                 .work = std::move(work.entries.host),
                 .is_users = work.is_users};
  made.accesses.reserve(work.accesses.size());
  workload declared;
  for (const memory_access& access : work.accesses) {
    made.accesses.push_back({.access = access});
    declared.bytes += access.bytes * access.count;
  }
  made.load = work.load.value_or(declared);
  return made;
}

operation make_operation(const copy_request& request, const origin& from) {
  const address source = address_of(request.from);
  const address target = address_of(request.to);
  if (request.bytes != 0 && (source == 0 || target == 0)) {
    refuse(from.label, "a copy of ", request.bytes,
           " bytes has a null pointer; pass allocated memory");
  }
  if (std::max(source, target) - std::min(source, target) < request.bytes) {
    refuse(from.label, "the two sides of a copy of ", request.bytes,
           " bytes overlap; copy through a buffer");
  }
  const auto side = [&request](access_mode mode, const void* first, copy_kind on_host) {
    return declared_access{
        .access = {.mode = mode, .first = first, .bytes = request.bytes},
        .within = request.kind == on_host ? memory_space::places_or_host : memory_space::places};
  };
  return {.label = std::string(from.label),
          .where = from.where,
          .accesses = {side(access_mode::read, request.from, copy_kind::host_to_place),
                       side(access_mode::write, request.to, copy_kind::place_to_host)},
          .load = {.bytes = request.bytes},
          .work =
              [request](const host_launch&) {
                if (request.bytes != 0) {
                  std::memcpy(request.to, request.from, request.bytes);
                }
              },
          .left_in_flight = request.left_in_flight ? std::optional(request) : std::nullopt};
}

}  // namespace sharded::detail::simulated
