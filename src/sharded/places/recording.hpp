#pragma once

#include <sharded/places/lane.hpp>
#include <sharded/places/segment.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <thread>
#include <vector>

namespace sharded::detail {

enum class capture_owner : std::uint8_t {
  library,  ///< `capture`, which joins every stream that a call uses.
  caller,   ///< Begun on a stream, and ended without the library's knowledge.
};

/// A segment that a graph uses.
struct recorded_use {
  segment* memory;
  access_mode mode;                           ///< A read, unless some node writes.
  std::shared_ptr<const memory_owner> owner;  ///< Null in a caller's capture, which borrows.
  std::uint64_t revision;
};

/// What a graph must keep alive, and be ordered with.
struct graph_footprint {
  std::vector<recorded_use> uses;
  std::vector<assignment_watch> containers;
  std::vector<std::weak_ptr<lane>> lanes;
  std::vector<std::shared_ptr<const void>> kept;
};

/// A group's part in one capture. Nodes can wait only for nodes, so each lane and each segment
/// starts afresh here, and what the group knows of eager work is left as it was.
class recording {
 public:
  /// `anchor` is a lane of the library's own that takes part in the capture.
  recording(capture_owner owner, std::uint64_t id, const std::shared_ptr<lane>& anchor);
  recording(const recording&) = delete;
  recording& operator=(const recording&) = delete;
  ~recording();

  [[nodiscard]] capture_owner owner() const noexcept { return owner_; }
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] std::thread::id thread() const noexcept { return thread_; }
  [[nodiscard]] lane& anchor() const noexcept { return *anchor_; }

  /// The lane as the capture sees it.
  [[nodiscard]] const std::shared_ptr<lane>& view(const std::shared_ptr<lane>& real);
  /// For an idle lane that is about to wait for the capture.
  void admit(const std::shared_ptr<lane>& real);
  /// Brings an idle lane into the capture, after no node.
  void join(const std::shared_ptr<lane>& real);
  /// Makes the anchor wait for every lane that takes part.
  void gather();

  /// The nodes that have used the segment, which the graph now uses in this mode.
  [[nodiscard]] history& uses(segment& memory, access_mode mode);
  /// Assigning over the container is to make the graph stale.
  void watch(const identity& container);
  void keep(std::shared_ptr<const void> used) { kept_.push_back(std::move(used)); }
  [[nodiscard]] graph_footprint footprint() const;

  /// Whether every pooled stream takes part, so that a new one must too.
  [[nodiscard]] bool has_pool() const noexcept { return has_pool_; }
  void take_pool() noexcept { has_pool_ = true; }
  /// A slot for `scratch`.
  [[nodiscard]] std::weak_ptr<void>& scratch_memory() noexcept { return scratch_; }

 private:
  struct tracked {
    recorded_use use;
    history nodes;
  };

  capture_owner owner_;
  std::uint64_t id_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::shared_ptr<lane> anchor_;
  // The vectors give an order that does not depend on addresses, so that a seed replays.
  std::map<std::shared_ptr<lane>, std::shared_ptr<lane>> views_;
  lane_list lanes_;
  std::map<const segment*, tracked> segments_;
  std::vector<const tracked*> first_used_;
  std::map<const fate*, assignment_watch> containers_;
  std::vector<std::shared_ptr<const void>> kept_;
  std::weak_ptr<void> scratch_;
  bool has_pool_ = false;
};

}  // namespace sharded::detail
