#pragma once

#include <sharded/places/simulator.hpp>

#include <deque>
#include <exception>
#include <iosfwd>
#include <memory>
#include <optional>
#include <source_location>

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

}  // namespace sharded::detail::simulated
