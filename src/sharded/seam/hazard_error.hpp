#pragma once

#include <sharded/core/error.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace sharded::sim {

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
