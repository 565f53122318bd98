#pragma once

#include <sharded/detail/runtime/task.hpp>
#include <sharded/places/simulator.hpp>

#include "sim/ordering.hpp"

#include <compare>
#include <vector>

namespace sharded::detail::simulated {

/// A time on the virtual clock. It carries the rounding errors of its sum, so that the same work
/// measures the same however long the simulation has run.
struct instant {
  double seconds = 0;
  double remainder = 0;

  [[nodiscard]] instant after(double duration) const noexcept;
  [[nodiscard]] double since(const instant& start) const noexcept {
    return (seconds - start.seconds) + (remainder - start.remainder);
  }
  friend auto operator<=>(const instant&, const instant&) = default;
};

/// When a task or a copy ran.
struct timed_step {
  step_ptr what;
  double start;
  double duration;
};

/// The virtual clock. A place runs one thing at a time, in program order; enqueuing takes no time.
class timeline {
 public:
  explicit timeline(const sim::options& options);

  /// Books work on a stream that is free from `ready`, and returns when it ends.
  [[nodiscard]] instant run(const step_ptr& what, const workload& load, instant ready);

  [[nodiscard]] instant host_now() const noexcept { return host_; }
  void host_waits_until(instant time) noexcept;

  /// Everything that has been booked. Throws if tracing is off.
  [[nodiscard]] const std::vector<timed_step>& trace() const;

 private:
  sim::cost_model costs_;
  sim::tracing tracing_;
  std::vector<double> speeds_;
  std::vector<instant> busy_until_;
  instant host_;
  std::vector<timed_step> trace_;
};

}  // namespace sharded::detail::simulated
