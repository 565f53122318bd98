#pragma once

#include <sharded/places/simulator.hpp>

#include "sim/heap.hpp"

#include <cstdint>
#include <iosfwd>
#include <span>
#include <string_view>

// The wording of hazards. Bytes are given as offsets, so a report is the same on every run.
namespace sharded::detail::simulated::report {

enum class memory_kind : std::uint8_t { allocated, adopted, host };

/// The memory that a report's offsets count from.
struct region {
  memory_kind kind;
  interval bytes;
  const step* made;  ///< Null for the host side of a copy.

  [[nodiscard]] static region of(const block& owner) noexcept {
    return {.kind = memory_kind::allocated, .bytes = owner.bytes(), .made = owner.allocated.get()};
  }
};

/// What the offending call does.
struct action {
  std::string_view verb;  ///< Such as "read" or "free".
  const step* by;
};

[[nodiscard]] std::string_view verb(access_mode mode) noexcept;

[[nodiscard]] sim::hazard_error race(access_mode mode, const step& later, const conflict& with,
                                     const region& in);
/// The host has changed `bytes` of plain memory, which a copy in flight reads or writes.
[[nodiscard]] sim::hazard_error host_write(access_mode mode, const step& copy, interval bytes,
                                           interval of_copy);
[[nodiscard]] sim::hazard_error never_waited_for(const step& copy);
[[nodiscard]] sim::hazard_error undeclared_write(const step& launch, interval bytes,
                                                 const region& in);
[[nodiscard]] sim::hazard_error free_during_use(const step& free, const conflict& with,
                                                const block& owner);
[[nodiscard]] sim::hazard_error use_before_allocation(action use, const block& owner);
/// A graph allocates its memory again, and the last free of that may not have happened yet.
[[nodiscard]] sim::hazard_error reuse_before_free(const step& allocation, const block& owner);
[[nodiscard]] sim::hazard_error use_after_free(action use, interval bytes, const block& owner);
[[nodiscard]] sim::hazard_error double_free(const step& free, const block& owner);
/// `owner` is the block that `pointer` is in, or null.
[[nodiscard]] sim::hazard_error invalid_free(const step& free, address pointer, const block* owner);
[[nodiscard]] sim::hazard_error out_of_bounds(action use, interval bytes, const region& in);
[[nodiscard]] sim::hazard_error unknown_memory(action use, std::size_t bytes);
[[nodiscard]] sim::hazard_error uninitialized_read(action use, address first, const block& owner);
/// With no `write`, the source was assigned over.
[[nodiscard]] sim::hazard_error stale_replica(const step& use, const step& refresh,
                                              const step* write);

void print_leaks(std::ostream& log, std::span<const block* const> leaked);

}  // namespace sharded::detail::simulated::report
