#pragma once

#include <sharded/detail/runtime/segment.hpp>
#include <sharded/places/call.hpp>

#include "runtime/stream_state.hpp"

#include <chrono>
#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

namespace sharded::detail {

/// A recursive mutex that can wait for a condition at any depth.
class group_mutex {
 public:
  void lock() {
    mutex_.lock();
    ++depth_;
  }
  void unlock() noexcept {
    --depth_;
    mutex_.unlock();
  }

  [[nodiscard]] bool is_held_here() {
    const std::unique_lock held(mutex_, std::try_to_lock);
    return held.owns_lock() && depth_ != 0;
  }

  /// The mutex is held. Other threads can take it meanwhile.
  template <std::predicate Condition>
  void wait_until(const Condition& holds) {
    const std::size_t depth = depth_;
    while (depth_ > 1) {
      unlock();
    }
    changed_.wait(*this, holds);
    while (depth_ < depth) {
      lock();
    }
  }
  /// The same for a limited time, unless an outer call of this thread counts on the mutex too.
  template <std::predicate Condition>
  void give_way(std::chrono::milliseconds longest, const Condition& until) {
    if (depth_ == 1 && !until()) {
      changed_.wait_for(*this, longest, until);
    }
  }
  void notify() noexcept { changed_.notify_all(); }

 private:
  std::recursive_mutex mutex_;
  std::size_t depth_ = 0;
  std::condition_variable_any changed_;
};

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
  std::vector<std::weak_ptr<stream_state>> streams;
  std::vector<std::shared_ptr<const void>> kept;
};

/// A group's part in one capture. Nodes can wait only for nodes, so each stream and each segment
/// starts afresh here, and what the group knows of eager work is left as it was.
class recording {
 public:
  /// `anchor` is a stream of the library's own that takes part in the capture.
  recording(capture_owner owner, std::uint64_t id, const std::shared_ptr<stream_state>& anchor);
  recording(const recording&) = delete;
  recording& operator=(const recording&) = delete;
  ~recording();

  [[nodiscard]] capture_owner owner() const noexcept { return owner_; }
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] std::thread::id thread() const noexcept { return thread_; }
  [[nodiscard]] stream_state& anchor() const noexcept { return *anchor_; }

  /// The stream as the capture sees it.
  [[nodiscard]] const std::shared_ptr<stream_state>& view(
      const std::shared_ptr<stream_state>& real);
  /// For an idle stream that is about to wait for the capture.
  void admit(const std::shared_ptr<stream_state>& real);
  /// Brings an idle stream into the capture, after no node.
  void join(const std::shared_ptr<stream_state>& real);
  /// Makes the anchor wait for every stream that takes part.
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
  std::shared_ptr<stream_state> anchor_;
  // The vectors give an order that does not depend on addresses, so that a seed replays.
  std::map<std::shared_ptr<stream_state>, std::shared_ptr<stream_state>> views_;
  stream_list streams_;
  std::map<const segment*, tracked> segments_;
  std::vector<const tracked*> first_used_;
  std::map<const fate*, assignment_watch> containers_;
  std::vector<std::shared_ptr<const void>> kept_;
  std::weak_ptr<void> scratch_;
  bool has_pool_ = false;
};

class group_state;

/// When a release is made.
enum class release_time : std::uint8_t {
  at_once,
  late,  ///< After a capture, when the caller may have destroyed the streams that it lent.
};

/// Releases something. If a capture is in the way it throws `capture_error`, having changed
/// nothing.
using release_action = std::function<void(release_time)>;

/// Knows whether a group is capturing, and holds back the releases that must wait for the end. The
/// group's mutex guards it.
class capture_tracker {
 public:
  capture_tracker(group_state& group, group_mutex& mutex) noexcept
      : group_(&group), mutex_(&mutex) {}

  /// The capture in progress, or null. It notices that a caller's capture has ended, and then makes
  /// the releases that were held back.
  [[nodiscard]] recording* current();

  /// Comes before the group's streams start to capture. It waits until other threads have finished
  /// their eager calls, one of which may be about to wait for a stream, and refuses them new ones.
  void await_other_threads();
  /// The same for a capture that keeps the group's lock. It refuses other threads nothing.
  void await_turn();
  recording& begin();
  /// Ends that capture, whether or not it throws. The recording stays until `forget`.
  [[nodiscard]] std::unique_ptr<graph_handle> end();
  /// Takes part in a capture of the caller's, which a call has found on this stream.
  recording& discover(const std::shared_ptr<stream_state>& capturing, std::uint64_t id);
  void forget();

  /// Runs the action now, or if it finds a capture in its way, after that.
  void release(const release_action& action);

  /// Comes before an eager call. It lets those who await their turn go first, or a run of calls
  /// that overlap would keep them waiting.
  void give_way();
  /// Bracket a call that cannot be captured.
  void enter_eager_call(std::string_view call);
  void leave_eager_call() noexcept;
  [[nodiscard]] bool in_eager_call() const noexcept;

 private:
  const std::shared_ptr<stream_state>& anchor();
  void release_held();

  group_state* group_;
  group_mutex* mutex_;
  std::unique_ptr<recording> recording_;
  /// The origin of the library's captures. It joins the caller's, since it can still be asked about
  /// them when the caller's streams are gone.
  std::shared_ptr<stream_state> anchor_;
  std::vector<release_action> held_;
  release_time time_ = release_time::at_once;
  std::vector<std::thread::id> eager_threads_;
  std::vector<std::thread::id> awaiting_turn_;
  std::size_t waiting_captures_ = 0;
};

class group_state;

/// The guard of a call that allocates a container, moves host data or waits. It throws
/// `capture_error` if the group is capturing or the legacy stream shows a capture. While it lives,
/// its thread can record nothing and no other thread can begin a capture on the group.
class eager_scope {
 public:
  static constexpr std::string_view usual_remedy = "call it before or after the capture";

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
