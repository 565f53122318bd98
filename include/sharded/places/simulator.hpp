#pragma once

#include <sharded/core/error.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sharded::sim {

/// The virtual clock's prices, in seconds on a place of speed 1. A task costs their sum. The
/// defaults resemble half of an H200, and predict no real time.
struct cost_model {
  double per_task = 2e-6;
  double per_byte = 4.5e-13;
  double per_row = 1e-12;
  double per_nonzero = 5e-13;
  double per_scattered_gather = 1.4e-11;  ///< On top of `per_nonzero`.
};

/// Faults to inject. Each counts from 1 and strikes once.
struct faults {
  /// Throws `error_code::out_of_memory`, unless a destroyed contiguous container still holds
  /// memory: then the library waits for that and asks again, as it does when memory really runs
  /// out.
  std::optional<std::size_t> fail_allocation{};
  std::optional<std::size_t> fail_submit{};  ///< A task or copy throws `backend_failure`.
  std::optional<std::size_t> drop_wait{};    ///< A stream's wait is silently ignored.
};

/// How many of the calls that `faults` can strike have been made.
struct call_counts {
  std::size_t allocations = 0;
  std::size_t submits = 0;
  std::size_t waits = 0;
};

/// How much the simulator checks for hazards.
enum class checks : std::uint8_t {
  off,
  on,
  /// Also checks that each `launch` writes only what it declares, which copies all the group's
  /// memory per launch.
  thorough,
};

/// Whether the simulator keeps a timeline for `write_trace`.
enum class tracing : std::uint8_t { off, on };

/// A simulated machine of `devices * domains` places, numbered device by device.
struct options {
  std::size_t devices = 1;
  std::size_t domains = 2;  ///< Places per device.
  /// Picks among ready tasks and orders the indices inside one. Zero runs in program order.
  std::uint64_t seed = 1;
  std::vector<double> speeds{};                     ///< One per place; empty means all 1.
  std::vector<std::size_t> capacities{};            ///< Bytes per place; empty means no limit.
  std::size_t granularity = std::size_t{2} << 20U;  ///< Of contiguous ranges; a power of two.
  cost_model costs{};
  sim::faults faults{};
  checks hazard_checks = checks::on;
  tracing trace = tracing::off;  ///< Keeps every task's times for `write_trace`.
};

/// The bugs that the simulator finds. Two calls race when no wait or host synchronization orders
/// them. An update counts as a read when it follows a write, and otherwise as a write.
enum class hazard_kind : std::uint8_t {
  read_after_write,       ///< A read races an earlier write.
  write_after_read,       ///< A write races an earlier read.
  write_after_write,      ///< A write races an earlier write.
  use_before_allocation,  ///< A use or a free races the allocation, which is on another stream.
  free_during_use,        ///< A free races an earlier use.
  use_after_free,         ///< A use comes after the free in the program.
  double_free,            ///< The memory had been freed already.
  invalid_free,           ///< The pointer is not one that the matching allocating call returned.
  out_of_bounds,          ///< A range is partly in known memory and partly outside it.
  unknown_memory,         ///< A range is neither allocated nor adopted, such as a host pointer.
  uninitialized_read,     ///< A read includes bytes that nothing wrote.
  stale_replica,          ///< A replica is read, and its source was written after the last refresh.
  undeclared_write,       ///< A `launch` changed memory that it did not declare as written.
};

/// The kind in words, as a report starts: "read after write".
[[nodiscard]] std::string_view to_string(hazard_kind kind) noexcept;

/// A bug found by the simulator, with `error_code::hazard`. `what()` is a report of several lines
/// that is the same on every run and for every seed.
class hazard_error : public error {
 public:
  hazard_error(hazard_kind kind, const std::string& report)
      : error(error_code::hazard, report), kind_(kind) {}

  [[nodiscard]] hazard_kind kind() const noexcept { return kind_; }

 private:
  hazard_kind kind_;
};

}  // namespace sharded::sim
