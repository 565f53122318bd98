#pragma once

#include <sharded/places/place_group.hpp>
#include <sharded/seam/sim_options.hpp>

#include <iosfwd>

// Controls of a simulated group. Each throws `error_code::unsupported` for a CUDA group.
namespace sharded::sim {

/// Replaces the group's faults. They count from the next call.
void inject(const place_group& group, const faults& chosen);

/// The calls since the group was made.
[[nodiscard]] call_counts counts(const place_group& group);

/// Writes the modelled timeline in Chrome trace format, one track a stream. The group must have
/// been made with `tracing::on`.
void write_trace(const place_group& group, std::ostream& out);

}  // namespace sharded::sim
