#pragma once

#include "sim/checker.hpp"

#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace sharded::detail::simulated {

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
