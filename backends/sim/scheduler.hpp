#pragma once

#include <sharded/detail/runtime/task.hpp>
#include <sharded/places/simulator.hpp>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

// Deferred execution. Work runs long after the call that enqueued it, so what it throws is kept for
// a later call to throw.
namespace sharded::detail::simulated {

/// The call that enqueued a task. The tasks of one call have the same.
struct caller {
  std::source_location where{};
  std::weak_ptr<const void> thread{};  ///< Expires when that ends.

  /// On this thread.
  [[nodiscard]] static caller at(std::source_location where);
  [[nodiscard]] bool same_as(const caller& other) const noexcept;
  /// Whether its thread is another that still runs, and so may yet wait for the task.
  [[nodiscard]] bool is_elsewhere() const;
};

/// Exceptions that arose where they could not be thrown, oldest first.
class failures {
 public:
  /// Keeps the exception that is being handled. That of a task comes with its caller.
  void keep_current(std::optional<caller> of_task = {}) noexcept;

  /// Throws a hazard at the call that has it, and notes when that exception is gone.
  [[noreturn]] void throw_now(const sim::hazard_error& hazard);
  /// Whether such a hazard is unwinding the stack. The waits that it skips would make frees on the
  /// way race, and those reports would only bury the first.
  [[nodiscard]] bool unwinding_from_hazard() const noexcept;

  [[nodiscard]] bool empty() const noexcept { return kept_.empty(); }
  /// Leaves out the tasks whose caller is elsewhere.
  [[nodiscard]] bool has_one_of_a_task() const;
  /// Each throws one if there is one, and forgets it and what other tasks of its call threw.
  void throw_oldest();
  void throw_oldest_of_a_task();

  void print(std::ostream& log) const;

 private:
  struct failure {
    std::optional<caller> of_task;
    std::exception_ptr thrown;

    [[nodiscard]] bool is_for_a_wait() const { return of_task && !of_task->is_elsewhere(); }
  };

  void throw_and_forget(const std::deque<failure>::iterator& position);

  std::deque<failure> kept_;
  std::weak_ptr<const void> thrown_hazard_;
};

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
