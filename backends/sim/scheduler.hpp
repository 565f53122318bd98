#pragma once

#include <sharded/detail/runtime/task.hpp>

#include "sim/failures.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>

namespace sharded::detail::simulated {

using host_entry = std::function<void(const host_launch&)>;

/// Holds work back in in-order queues, and runs it in an order that only the seed decides.
///
/// Work may call back into the scheduler, as the destructor of what it captured does when it frees
/// memory. While an entry is running, though, nothing else is run.
class scheduler {
 public:
  struct queue;

  /// The first `count` items of a queue.
  struct position {
    std::shared_ptr<queue> of{};
    std::uint64_t count = 0;
  };

  scheduler(std::uint64_t seed, failures& kept) noexcept
      : seed_(seed), random_state_(seed), failures_(&kept) {}

  /// The start of a new queue.
  [[nodiscard]] static position make_queue();

  /// Each appends to the queue that ends at `end`, and moves `end` on.
  void push(position& end, host_entry work, caller by = {});
  void push_wait(position& end, const position& awaited);

  void run_until(const position& goal);
  void run_all();
  /// Has the work that is pending destroyed in its turn, without being run.
  void drop_pending() noexcept { dropped_until_ = backlog_ != 0 ? appended_ : dropped_until_; }
  [[nodiscard]] bool has_dropped() const noexcept { return dropped_until_ != 0; }
  [[nodiscard]] static bool reached(const position& goal) noexcept;
  [[nodiscard]] bool inside_task() const noexcept { return inside_task_; }

 private:
  struct item;

  void append(position& end, item next);
  void settle(std::shared_ptr<queue> changed);
  void run_while_more_than(std::size_t backlog);
  void run_one();
  [[nodiscard]] std::uint64_t draw() noexcept;

  std::uint64_t seed_;
  std::uint64_t random_state_;
  failures* failures_;
  // Queues whose first item can run, by a random rank and then by program order. A rank is drawn
  // once, so an unlucky task is held back for long: that is what exposes a race.
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::shared_ptr<queue>> ready_;
  std::uint64_t appended_ = 0;
  std::size_t backlog_ = 0;
  bool inside_task_ = false;
  std::uint64_t dropped_until_ = 0;  // A serial number.
};

}  // namespace sharded::detail::simulated
