#include "sim/arguments.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>

namespace sharded::detail::simulated {
namespace {

const stream_point& timed_point(const sim_event& event) {
  if (event.timing == event_timing::off || !event.point.stream) {
    refuse("elapsed", "an event has no time; make it with timing on, and record it");
  }
  if (!event.point.order.seen_by_host()) {
    refuse("elapsed", "an event may not have finished; synchronize with it first");
  }
  return event.point;
}

}  // namespace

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

double time_between(const sim_event& start, const sim_event& stop) {
  const stream_point& from = timed_point(start);
  const stream_point& to = timed_point(stop);
  if (from.stream != to.stream) {
    refuse("elapsed", "the events were recorded on different streams; record both on one");
  }
  return to.time.since(from.time);
}

}  // namespace sharded::detail::simulated
