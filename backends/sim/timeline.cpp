#include "sim/timeline.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>

namespace sharded::detail::simulated {
namespace {

// Keeps every sum of durations finite, whatever the costs and speeds are.
constexpr double longest_duration = 1e100;

double cost(const sim::cost_model& costs, const workload& load) {
  const auto times = [](std::size_t count, double price) {
    return static_cast<double>(count) * price;
  };
  return costs.per_task + times(load.bytes, costs.per_byte) + times(load.rows, costs.per_row) +
         times(load.nonzeros, costs.per_nonzero) +
         times(load.scattered_gathers, costs.per_scattered_gather);
}

// The rounded sum, and exactly what the rounding lost.
instant exact_sum(double a, double b) noexcept {
  const double sum = a + b;
  const double from_b = sum - a;
  return {.seconds = sum, .remainder = (a - (sum - from_b)) + (b - from_b)};
}

}  // namespace

instant instant::after(double duration) const noexcept {
  const instant sum = exact_sum(seconds, duration);
  return exact_sum(sum.seconds, sum.remainder + remainder);
}

timeline::timeline(const sim::options& options)
    : costs_(options.costs),
      tracing_(options.trace),
      speeds_(options.speeds),
      busy_until_(options.devices * options.domains) {
  speeds_.resize(busy_until_.size(), 1.0);
}

instant timeline::run(const step_ptr& what, const workload& load, instant ready) {
  const std::size_t place = what->stream->place;
  const instant start = std::max({ready, host_, busy_until_[place]});
  const double duration = std::min(cost(costs_, load) / speeds_[place], longest_duration);
  if (tracing_ == sim::tracing::on) {
    trace_.push_back({what, start.seconds, duration});
  }
  return busy_until_[place] = start.after(duration);
}

void timeline::host_waits_until(instant time) noexcept {
  host_ = std::max(host_, time);
}

const std::vector<timed_step>& timeline::trace() const {
  if (tracing_ == sim::tracing::off) {
    refuse("sim::write_trace", "tracing is off; set sim::options::trace to sim::tracing::on");
  }
  return trace_;
}

}  // namespace sharded::detail::simulated
