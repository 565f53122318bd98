#pragma once

#include <sharded/places/place.hpp>
#include <sharded/places/stream.hpp>

#include <cstddef>
#include <functional>
#include <vector>

namespace sharded::detail {

/// Times enqueued work by the backend's own clock.
class stopwatch {
 public:
  /// A measured time is the median of `samples` runs of `repeats` calls, after one to warm up. A
  /// modelled time has no noise to average, and takes one call.
  stopwatch(group_state& group, std::size_t samples, std::size_t repeats) noexcept;

  [[nodiscard]] time_source source() const noexcept { return source_; }

  /// Seconds for one `enqueue()`, from when the streams start together until the last has finished.
  /// Blocks.
  [[nodiscard]] double time(const std::vector<stream>& streams,
                            const std::function<void()>& enqueue) const;

 private:
  [[nodiscard]] double sample(const std::vector<stream>& streams,
                              const std::function<void()>& enqueue, std::size_t repeats) const;

  group_state* group_;
  time_source source_;
  std::size_t samples_;
  std::size_t repeats_;
};

}  // namespace sharded::detail
