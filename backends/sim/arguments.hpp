#pragma once

#include <sharded/detail/runtime/task.hpp>
#include <sharded/places/place.hpp>
#include <sharded/places/simulator.hpp>

#include "sim/machine.hpp"

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

// What a caller passes to the simulator: options, faults, places, mappings, tasks and copies. Each
// is checked here, and put in the form that the simulator works with.
namespace sharded::detail::simulated {

/// Each throws `error_code::invalid_argument`, naming the field that makes no sense.
void validate(const sim::options& options);
void validate(const sim::faults& faults);

/// The places that valid options describe.
[[nodiscard]] std::vector<place> make_places(const sim::options& options);

/// Counts the calls of one kind, and says which of them an injected fault strikes.
class fault_counter {
 public:
  /// The fault strikes call number `index`, where the next call is 1.
  void arm(std::optional<std::size_t> index) noexcept {
    armed_at_ = calls_;
    index_ = index.value_or(0);
  }

  /// Counts a call.
  [[nodiscard]] bool strikes() noexcept {
    ++calls_;
    return calls_ - armed_at_ == index_;
  }

  [[nodiscard]] std::size_t calls() const noexcept { return calls_; }

 private:
  std::size_t calls_ = 0;
  std::size_t armed_at_ = 0;
  std::size_t index_ = 0;  ///< No call has the number 0.
};

/// Each refuses an argument that breaks the contract of `backend`.
void check_place(std::string_view call, std::size_t place, std::size_t places);
void check_runs(std::size_t bytes, std::span<const granule_run> runs, std::size_t granularity,
                std::size_t places, const origin& from);

/// Each throws `error_code::invalid_argument` for something that could never run.
[[nodiscard]] operation make_operation(task work);
[[nodiscard]] operation make_operation(const copy_request& request, const origin& from);

}  // namespace sharded::detail::simulated
