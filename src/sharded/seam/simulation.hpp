#pragma once

#include <sharded/seam/sim_options.hpp>

#include <iosfwd>

namespace sharded::detail {

/// The controls that only the simulator has. Nothing but the `sim::` functions uses them.
class simulation {
 public:
  simulation() = default;
  simulation(const simulation&) = delete;
  simulation& operator=(const simulation&) = delete;
  virtual ~simulation() = default;

  /// Replaces the faults, counting from the next call.
  virtual void inject(const sim::faults& faults) = 0;
  /// The calls since the backend was made.
  [[nodiscard]] virtual sim::call_counts counts() const = 0;
  /// Writes the timeline in Chrome trace format. Throws if tracing is off.
  virtual void write_trace(std::ostream& out) const = 0;
};

}  // namespace sharded::detail
