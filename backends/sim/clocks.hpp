#pragma once

#include <sharded/detail/runtime/task.hpp>
#include <sharded/places/simulator.hpp>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <memory>
#include <source_location>
#include <span>
#include <string>
#include <vector>

// The simulator's two kinds of time. Vector clocks say which steps happen before which, for the
// checker. The timeline says when each would run under the cost model, for timers and traces.
namespace sharded::detail::simulated {

struct stream_info;

/// A point in a stream: its steps up to a serial number. With no stream it is the host's present.
struct moment {
  std::shared_ptr<stream_info> stream{};
  std::uint64_t serial = 0;

  /// The same point, or for a stream of a graph's finished launch, the end of that launch.
  [[nodiscard]] const moment& resolved() const noexcept;
  [[nodiscard]] bool seen_by_host() const noexcept;
};

/// The identity of a stream, which outlives the stream for as long as anything refers to it.
struct stream_info {
  std::uint64_t id = 0;
  std::size_t place = 0;
  std::string name{};
  std::uint64_t host_seen = 0;  ///< The host has waited for the steps up to this serial number.
  /// Where a graph's launch joined this stream of its own. Later work can follow the stream only
  /// through that point, so no clock has to remember the streams of past launches.
  moment joined{};
};

inline const moment& moment::resolved() const noexcept {
  return stream && stream->joined.stream ? stream->joined : *this;
}

inline bool moment::seen_by_host() const noexcept {
  const moment& point = resolved();
  return !point.stream || point.serial <= point.stream->host_seen;
}

/// A call that touches memory: a task, a copy, an allocation or a free. It has no stream if it
/// takes effect at once, on the host. Serial numbers ascend in program order.
struct step : moment {
  std::string label{};
  std::source_location where{};
};

using step_ptr = std::shared_ptr<const step>;

/// The steps that precede some point. An empty clock stands for the host's present.
///
/// Whatever the host has waited for precedes everything enqueued from then on, so that knowledge is
/// kept once, in `stream_info`, and a clock holds only what is newer. It therefore stays as small
/// as the work in flight, however many streams have come and gone.
///
/// When many streams wait for one that has waited for them all, their clocks are nearly equal. They
/// then share one snapshot of the joining stream's clock, and hold only the few entries beyond it.
class vector_clock {
 public:
  [[nodiscard]] bool follows(const moment& earlier) const noexcept;
  /// Whether the host has waited for everything in this clock.
  [[nodiscard]] bool seen_by_host() const noexcept;

  /// Takes in a point of a stream, and so the stream's earlier steps.
  void advance(const moment& latest);
  void join(const vector_clock& other);
  /// The host has waited for this point.
  void show_to_host() noexcept;

  /// Whether a copy would be costly, so that `take_snapshot` should come first.
  [[nodiscard]] bool is_long() noexcept;
  /// `now` is a new point at the end of this clock's own stream.
  void take_snapshot(const moment& now);
  /// The clock as far as others share it. Whatever follows its `origin()` follows all of that.
  [[nodiscard]] vector_clock shared_part() const;
  [[nodiscard]] moment origin() const { return shared_ ? shared_->origin : moment(); }

 private:
  friend class polled_steps;

  struct snapshot {
    moment origin;
    std::vector<moment> entries;
  };

  // Both lists are by ascending id of the stream.
  std::shared_ptr<const snapshot> shared_;
  std::vector<moment> own_;
};

/// Steps that a poll has found finished, and that the host has not waited for.
class polled_steps {
 public:
  void add(const vector_clock& finished);
  /// The host has waited for them all.
  void show_to_host() noexcept;

 private:
  void add(std::span<const moment> finished);

  std::uint64_t last_snapshot_ = 0;
  // Weak, because nothing can race the steps of a stream that nothing refers to.
  std::map<std::weak_ptr<stream_info>, std::uint64_t, std::owner_less<>> latest_;
  std::size_t size_after_forgetting_ = 0;
};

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

  /// Schedules work on a stream that is free from `ready`, and returns when it ends.
  [[nodiscard]] instant run(const step_ptr& what, const workload& load, instant ready);

  [[nodiscard]] instant host_now() const noexcept { return host_; }
  void host_waits_until(instant time) noexcept;

  /// Everything that has been scheduled. Throws if tracing is off.
  [[nodiscard]] const std::vector<timed_step>& trace() const;

 private:
  sim::cost_model costs_;
  sim::tracing tracing_;
  std::vector<double> speeds_;
  std::vector<instant> busy_until_;
  instant host_;
  std::vector<timed_step> trace_;
};

/// Writes Chrome trace JSON with a process a place and a track for each stream that did work.
void write_chrome_trace(std::ostream& out, std::span<const timed_step> steps);

}  // namespace sharded::detail::simulated
