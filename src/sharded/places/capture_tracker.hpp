#pragma once

#include <sharded/places/group_mutex.hpp>
#include <sharded/places/recording.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

namespace sharded::detail {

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
  /// Takes part in a capture of the caller's, which a call has found on this lane.
  recording& discover(const std::shared_ptr<lane>& capturing, std::uint64_t id);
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
  const std::shared_ptr<lane>& anchor();
  void release_held();

  group_state* group_;
  group_mutex* mutex_;
  std::unique_ptr<recording> recording_;
  /// The origin of the library's captures. It joins the caller's, since it can still be asked about
  /// them when the caller's streams are gone.
  std::shared_ptr<lane> anchor_;
  std::vector<release_action> held_;
  release_time time_ = release_time::at_once;
  std::vector<std::thread::id> eager_threads_;
  std::vector<std::thread::id> awaiting_turn_;
  std::size_t waiting_captures_ = 0;
};

}  // namespace sharded::detail
