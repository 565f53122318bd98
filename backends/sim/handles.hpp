#pragma once

#include "runtime/backend.hpp"
#include "sim/captures.hpp"
#include "sim/graph.hpp"
#include "sim/machine.hpp"

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

// What the simulator hands out.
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

struct sim_event final : event_handle {
  sim_event(int its_device, event_timing its_timing) : device(its_device), timing(its_timing) {}

  int device;
  event_timing timing;
  stream_point point;  // On no stream until it is recorded.
  capture_point captured;
  std::size_t polls = 0;
};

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

struct sim_host_block final : host_block {
  explicit sim_host_block(std::size_t bytes) noexcept : memory(bytes, 256) {}
  [[nodiscard]] std::byte* data() const noexcept override { return memory.data(); }

  host_buffer memory;
};

/// Under capture its calls are made by each launch.
class sim_watch final : public copy_watch {
 public:
  sim_watch(std::recursive_mutex& mutex, machine& owner, const sim_stream& stream)
      : mutex_(&mutex), owner_(&owner), stream_(&stream) {}

  void copied(std::span<const std::span<const std::byte>> original,
              const std::function<bool()>& is_replaced, const origin& from) override;
  void check(const origin& use) const override;

 private:
  using watched = std::shared_ptr<const watched_bytes>;

  void now_or_at_launch(const origin& from, std::function<void()> call) const;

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
  ~sim_graph() override;

  [[nodiscard]] executable_graph& get() const noexcept { return *graph_; }

 private:
  std::recursive_mutex* mutex_;
  std::unique_ptr<executable_graph> graph_;
  std::vector<lingering_tokens>* lingering_;
};

[[nodiscard]] inline stream_point& end_of(stream_handle& stream) noexcept {
  return static_cast<sim_stream&>(stream).end;
}

[[nodiscard]] inline capture_stream& captured(stream_handle& stream) noexcept {
  return static_cast<sim_stream&>(stream).captured;
}

[[nodiscard]] inline sim_event& state_of(event_handle& event) noexcept {
  return static_cast<sim_event&>(event);
}

}  // namespace sharded::detail::simulated
