#pragma once

#include <sharded/places/blocking.hpp>

#include <string_view>

namespace sharded::detail {

class group_state;

/// The guard of a call that allocates a container, moves host data or waits. It throws
/// `capture_error` if the group is capturing or the legacy stream shows a capture. While it lives,
/// its thread can record nothing and no other thread can begin a capture on the group.
class eager_scope {
 public:
  static constexpr std::string_view usual_remedy = "make it before or after the capture";

  eager_scope(group_state& group, std::string_view call, std::string_view remedy = usual_remedy);
  /// Does nothing for a call that only enqueues.
  eager_scope(group_state& group, std::string_view call, blocking mode);
  /// For a call that has checked its own streams, and holds the group's lock: it only keeps other
  /// threads from beginning a capture.
  struct checked {};
  eager_scope(group_state& group, std::string_view call, checked /*tag*/);
  eager_scope(const eager_scope&) = delete;
  eager_scope& operator=(const eager_scope&) = delete;
  ~eager_scope();

 private:
  void enter(group_state& group, std::string_view call, std::string_view remedy);

  group_state* group_ = nullptr;
};

}  // namespace sharded::detail
