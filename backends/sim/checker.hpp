#pragma once

#include "sim/heap.hpp"
#include "sim/report.hpp"

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace sharded::detail::simulated {

/// Where an access may lie.
enum class reach : std::uint8_t { places, places_or_host };

struct declared_access {
  memory_access access;
  reach within = reach::places;
};

/// Finds hazards in program order. A call that throws `sim::hazard_error` has changed nothing.
class checker {
 public:
  explicit checker(heap& memory) noexcept : heap_(&memory) {}

  /// Checks a step that follows `now`, and remembers its accesses.
  void admit(const step_ptr& what, std::span<const declared_access> accesses,
             const vector_clock& now);
  /// `owner` is the block that has the byte at `pointer`, or null.
  static void check_free(const step& free, address pointer, const block* owner,
                         const vector_clock& now);

  /// `bytes` is not empty, and the pair of arguments identifies the adoption.
  void adopt(interval bytes, const step_ptr& by);
  void end_adoption(interval bytes, const step& by) noexcept;

 private:
  struct adoption {
    address end;
    step_ptr by;
  };

  // Returns the access's block, or null if it is outside them all.
  [[nodiscard]] block* check(const step& what, const declared_access& declared,
                             const vector_clock& now) const;
  [[nodiscard]] report::region adopted_region(report::action use, interval bytes) const;

  heap* heap_;
  std::multimap<address, adoption> adoptions_;
  // One history for adopted and host memory, by address, however those overlap.
  history outside_;
};

/// Whether `free` is the right kind of call, with the right pointer, to end a live block.
[[nodiscard]] bool can_free(const step& free, address pointer, const block* owner) noexcept;

}  // namespace sharded::detail::simulated
