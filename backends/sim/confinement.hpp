#pragma once

#include "sim/checker.hpp"

#include <cstddef>
#include <span>
#include <vector>

namespace sharded::detail::simulated {

/// Holds one launch to the accesses that it declared, for as long as it runs.
///
/// The places' other memory is saved and poisoned, so that a write shows even if it stores the
/// value that was there, and a read gets wrong data. What the launch may only read is
/// compared with a copy. So is adopted memory, which its owner may be reading.
class confinement {
 public:
  /// Of `memory`, the launch is free to change what it declared as written, and `exempt`.
  confinement(std::span<const report::region> memory, std::span<const declared_access> accesses,
              std::vector<interval> exempt);
  confinement(const confinement&) = delete;
  confinement& operator=(const confinement&) = delete;
  /// Puts back what it poisoned.
  ~confinement();

  /// Throws a hazard for the first of the regions that was changed.
  void check(const step& launch) const;

 private:
  struct guarded {
    report::region in;
    std::span<std::byte> bytes;
    std::vector<std::byte> saved;
    bool is_poisoned;
  };

  std::vector<guarded> parts_;
};

}  // namespace sharded::detail::simulated
