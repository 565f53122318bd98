#pragma once

#include <sharded/seam/hazard_error.hpp>

#include <cstdint>
#include <deque>
#include <exception>
#include <iosfwd>
#include <memory>

namespace sharded::detail::simulated {

enum class failure_source : std::uint8_t { task, noexcept_call };

/// Exceptions that arose where they could not be thrown, oldest first.
class failures {
 public:
  /// Keeps the exception that is being handled.
  void keep_current(failure_source source) noexcept;

  /// Throws a hazard at the call that has it, and notes when that exception is gone.
  [[noreturn]] void throw_now(const sim::hazard_error& hazard);
  /// Whether such a hazard is unwinding the stack. The waits that it skips would make frees on the
  /// way race, and those reports would only bury the first.
  [[nodiscard]] bool unwinding_from_hazard() const noexcept;

  /// Each throws one and forgets it, if there is one.
  void throw_oldest();
  void throw_oldest_of_a_task();

  void print(std::ostream& log) const;

 private:
  struct failure {
    failure_source source;
    std::exception_ptr thrown;
  };

  void throw_and_forget(const std::deque<failure>::iterator& position);

  std::deque<failure> kept_;
  std::weak_ptr<const void> thrown_hazard_;
};

}  // namespace sharded::detail::simulated
