#include "runtime/stopwatch.hpp"

#include "runtime/group_state.hpp"

#include <algorithm>

namespace sharded::detail {

stopwatch::stopwatch(group_state& group, std::size_t samples, std::size_t repeats) noexcept
    : group_(&group),
      source_(group.backend().checker() != nullptr ? time_source::modelled : time_source::measured),
      samples_(samples),
      repeats_(repeats) {}

double stopwatch::time(const std::vector<stream>& streams,
                       const std::function<void()>& enqueue) const {
  const double first = sample(streams, enqueue, 1);
  if (source_ == time_source::modelled) {
    return first;
  }
  std::vector<double> seconds(samples_);
  std::ranges::generate(seconds, [&] { return sample(streams, enqueue, repeats_); });
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

double stopwatch::sample(const std::vector<stream>& streams, const std::function<void()>& enqueue,
                         std::size_t repeats) const {
  backend& device = group_->backend();
  const stream& lead = streams.front();
  stream_handle& clock = internals::state(lead)->handle();
  const auto start = device.make_event(clock, event_timing::on);
  const auto stop = device.make_event(clock, event_timing::on);

  device.record(*start, clock);
  for (const stream& other : std::span(streams).subspan(1)) {
    device.wait(internals::state(other)->handle(), *start);
  }
  for (std::size_t i = 0; i < repeats; ++i) {
    enqueue();
  }
  for (const stream& other : streams) {
    make_stream_wait_for(lead, other);
  }
  device.record(*stop, clock);
  lead.sync();
  return device.elapsed(*start, *stop) / static_cast<double>(repeats);
}

}  // namespace sharded::detail
