#pragma once

#include <sharded/array/device_scalar.hpp>

#include <source_location>

namespace sharded {

/// Ends a loop that is already enqueued or captured, with no help from the host. A fused call over
/// `zip(…).unless(flag)` does nothing if the flag is raised when its turn comes.
///
/// It is a `device_scalar<bool>`, so a callable raises it through `writes(flag)`.
class stop_flag : public device_scalar<bool> {
  using site = std::source_location;

 public:
  /// Lowered. Does not block.
  explicit stop_flag(located<place_group> group) : device_scalar(group, false) {}

  /// These only enqueue.
  void raise(site where = site::current()) { set(true, where); }
  void lower(site where = site::current()) { set(false, where); }

  /// After all earlier calls. Blocks.
  [[nodiscard]] bool is_raised(site where = site::current()) const { return get(where); }
};

namespace detail {

template <>
inline constexpr bool is_container<stop_flag> = true;

}  // namespace detail
}  // namespace sharded
