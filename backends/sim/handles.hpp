#pragma once

#include <sharded/detail/core/checks.hpp>

#include "runtime/backend.hpp"
#include "sim/graph.hpp"
#include "sim/machine.hpp"

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

// The simulator's side of each handle of the backend interface: streams, events, adopted and host
// memory, watches and graphs.
namespace sharded::detail::simulated {

// Recursive, because what a task captured may free memory when the finished task is destroyed.
using lock = std::scoped_lock<std::recursive_mutex>;

struct sim_stream final : stream_handle {
  explicit sim_stream(stream_point start)
      : end(std::move(start)), captured{.identity = {end.stream->place, end.stream->name}} {}
  [[nodiscard]] std::optional<native_stream> native() const noexcept override { return {}; }

  stream_point end;
  capture_stream captured;
};

[[nodiscard]] inline stream_point& end_of(stream_handle& stream) noexcept {
  return static_cast<sim_stream&>(stream).end;
}

[[nodiscard]] inline capture_stream& captured(stream_handle& stream) noexcept {
  return static_cast<sim_stream&>(stream).captured;
}

struct sim_event final : event_handle {
  sim_event(int its_device, event_timing its_timing) : device(its_device), timing(its_timing) {}

  /// Throws unless the event has a time that the host may read.
  [[nodiscard]] const stream_point& timed_point() const {
    if (timing == event_timing::off || !point.stream) {
      refuse("elapsed", "an event has no timestamp; create it with timing enabled, and record it");
    }
    if (!point.order.seen_by_host()) {
      refuse("elapsed", "an event may not have finished; synchronize with it first");
    }
    return point;
  }

  int device;
  event_timing timing;
  stream_point point;  // On no stream until it is recorded.
  capture_point captured;
  std::size_t polls = 0;
};

[[nodiscard]] inline sim_event& state_of(event_handle& event) noexcept {
  return static_cast<sim_event&>(event);
}

/// In seconds.
[[nodiscard]] inline double time_between(const sim_event& start, const sim_event& stop) {
  const stream_point& from = start.timed_point();
  const stream_point& to = stop.timed_point();
  if (from.stream != to.stream) {
    refuse("elapsed", "the events were recorded on different streams; record both on one");
  }
  return to.time.since(from.time);
}

class sim_adoption final : public handle {
 public:
  sim_adoption(std::recursive_mutex& mutex, machine& owner, interval bytes, const origin& from)
      : mutex_(&mutex), owner_(&owner), bytes_(bytes), step_(owner.adopt(bytes, from)) {}
  sim_adoption(const sim_adoption&) = delete;
  sim_adoption& operator=(const sim_adoption&) = delete;
  ~sim_adoption() override {
    const lock held(*mutex_);
    owner_->end_adoption(bytes_, *step_);
  }

 private:
  std::recursive_mutex* mutex_;
  machine* owner_;
  interval bytes_;
  step_ptr step_;
};

class sim_host_block final : public host_block {
 public:
  sim_host_block(std::recursive_mutex& mutex, machine& owner, std::size_t bytes) noexcept
      : mutex_(&mutex), owner_(&owner), memory_(bytes, 256) {}
  sim_host_block(const sim_host_block&) = delete;
  sim_host_block& operator=(const sim_host_block&) = delete;
  ~sim_host_block() override {
    if (memory_.data() != nullptr) {
      const lock held(*mutex_);
      owner_->forget(interval_of({memory_.data(), memory_.size()}));
    }
  }

  [[nodiscard]] std::byte* data() const noexcept override { return memory_.data(); }

 private:
  std::recursive_mutex* mutex_;
  machine* owner_;
  poisoned_buffer memory_;
};

/// Under capture its calls are made by each launch.
class sim_watch final : public copy_watch {
 public:
  sim_watch(std::recursive_mutex& mutex, machine& owner, const sim_stream& stream)
      : mutex_(&mutex), owner_(&owner), stream_(&stream) {}

  void copied(std::span<const std::span<const std::byte>> original,
              const std::function<bool()>& is_replaced, const origin& from) override {
    std::vector<interval> ranges;
    for (const std::span<const std::byte> part : original) {
      ranges.push_back(interval_of(part));
    }
    now_or_at_launch(from, [owner = owner_, slot = original_, ranges, is_replaced, from] {
      *slot = owner->watch(ranges, is_replaced, from);
    });
  }

  void check(const origin& use) const override {
    now_or_at_launch(use, [owner = owner_, slot = original_, use] {
      if (*slot) {
        owner->check_unchanged(**slot, use);
      }
    });
  }

 private:
  using watched = std::shared_ptr<const watched_bytes>;

  void now_or_at_launch(const origin& from, std::function<void()> call) const {
    const lock held(*mutex_);
    if (stream_->captured.capturing()) {
      stream_->captured.add_note(from.label,
                                 replay([call = std::move(call)](stream_point&) { call(); }));
    } else {
      call();
    }
  }

  std::recursive_mutex* mutex_;
  machine* owner_;
  const sim_stream* stream_;
  std::shared_ptr<watched> original_ = std::make_shared<watched>();
};

/// The tokens of a destroyed graph, which last until the host has waited for its last launch.
struct lingering_tokens {
  vector_clock last_launch;
  std::vector<std::shared_ptr<const void>> tokens;
};

class sim_graph final : public graph_handle {
 public:
  sim_graph(std::recursive_mutex& mutex, executable_graph graph,
            std::vector<lingering_tokens>& lingering)
      : mutex_(&mutex),
        graph_(std::make_unique<executable_graph>(std::move(graph))),
        lingering_(&lingering) {}
  sim_graph(const sim_graph&) = delete;
  sim_graph& operator=(const sim_graph&) = delete;
  ~sim_graph() override {
    const lock held(*mutex_);
    const vector_clock& last = graph_->last_launch().order;
    if (!graph_->program().tokens.empty() && !last.seen_by_host()) {
      lingering_->push_back({.last_launch = last, .tokens = graph_->program().tokens});
    }
    graph_.reset();
  }

  [[nodiscard]] executable_graph& get() const noexcept { return *graph_; }

 private:
  std::recursive_mutex* mutex_;
  std::unique_ptr<executable_graph> graph_;
  std::vector<lingering_tokens>* lingering_;
};

}  // namespace sharded::detail::simulated
