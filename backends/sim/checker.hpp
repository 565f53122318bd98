#pragma once

#include "sim/heap.hpp"
#include "sim/report.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <thread>
#include <vector>

// Finds hazards from the accesses that each step declares. `checker` finds races and misused
// memory, and `watches` finds the writes that make a replica stale.
namespace sharded::detail::simulated {

/// Where an access may lie.
enum class memory_space : std::uint8_t { places, places_or_host };

struct declared_access {
  memory_access access;
  memory_space within = memory_space::places;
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

  /// Checks what the host does now to adopted memory. All later work follows that.
  void check_host(const step& what, interval bytes, access_mode mode);
  void forget(interval bytes) { outside_.forget_within(byte_runs::of(bytes)); }

  /// The adopted memory that is in no block, and that no other thread is known to write.
  [[nodiscard]] std::vector<report::region> adopted() const;
  [[nodiscard]] bool overlaps_adopted(interval bytes) const noexcept;
  /// `bytes` is not empty, and the pair of arguments identifies the adoption.
  void adopt(interval bytes, const step_ptr& by);
  void end_adoption(interval bytes, const step& by) noexcept;

 private:
  struct adoption {
    address end;
    step_ptr by;
    std::set<std::thread::id> host_writers{};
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

/// Memory that was copied into a replica.
struct watched_bytes {
  std::vector<interval> ranges{};
  std::function<bool()> is_replaced{};
  step_ptr copied{};
  step_ptr overwritten{};  ///< The first write since, if there was one.
};

/// Notes the first write to each original, for as long as someone holds it.
class watches {
 public:
  [[nodiscard]] std::shared_ptr<const watched_bytes> add(watched_bytes original);
  void note(const step_ptr& by, std::span<const declared_access> accesses);
  /// What was at these addresses now starts at `to`.
  void relocate(interval bytes, address to);
  /// These addresses no longer hold what was copied, so writes to them mean nothing.
  void forget(interval bytes) noexcept;

 private:
  std::vector<std::weak_ptr<watched_bytes>> live_;
};

}  // namespace sharded::detail::simulated
