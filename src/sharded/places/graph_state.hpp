#pragma once

#include <sharded/places/group_state.hpp>
#include <sharded/places/recording.hpp>

#include <memory>

namespace sharded::detail {

/// A backend's graph, and the ordering of its launches.
class graph_state {
 public:
  graph_state(std::shared_ptr<group_state> group, graph_footprint footprint,
              std::unique_ptr<graph_handle> nodes) noexcept;

  [[nodiscard]] group_state& group() const noexcept { return *group_; }
  [[nodiscard]] bool is_stale() const noexcept { return changed() != nullptr || assigned_over(); }
  void launch(const std::shared_ptr<lane>& on, const origin& from);

 private:
  /// The first memory that has changed since the capture, or null.
  [[nodiscard]] const memory_owner* changed() const noexcept;
  [[nodiscard]] bool assigned_over() const noexcept;

  std::shared_ptr<group_state> group_;
  graph_footprint footprint_;
  std::unique_ptr<graph_handle> nodes_;
};

}  // namespace sharded::detail
