#pragma once

#include "runtime/backend.hpp"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

namespace sharded::detail {

/// A backend stream, and what the host knows about its progress. That knowledge lets the library
/// skip every wait that is already implied, and record an event only when someone needs it.
///
/// The group's mutex guards all but `synchronize`.
class stream_state {
 public:
  enum class ownership : std::uint8_t {
    owned,
    borrowed,  ///< The caller's CUDA stream, with containers on it.
    passing,   ///< The caller's CUDA stream, for one call.
    aside,     ///< The library's own, for work that must stay out of every capture.
    recorded,  ///< Another stream as one capture sees it: its ticks count nodes, which never
               ///< finish.
  };

  stream_state(std::shared_ptr<backend> implementation, std::shared_ptr<stream_handle> stream,
               std::optional<std::size_t> place, ownership owner);
  /// The same stream with no past, for a capture's use.
  [[nodiscard]] std::shared_ptr<stream_state> make_recorded() const;

  [[nodiscard]] stream_handle& handle() const noexcept { return *stream_; }
  [[nodiscard]] std::optional<std::size_t> place() const noexcept { return place_; }
  [[nodiscard]] ownership owner() const noexcept { return owner_; }
  /// Its owner may destroy it as soon as no call or container uses it.
  [[nodiscard]] bool borrowed() const noexcept {
    return owner_ == ownership::borrowed || owner_ == ownership::passing;
  }
  /// Whether the caller has the CUDA stream, and so may use it at any time unseen.
  [[nodiscard]] bool exposed() const noexcept { return exposed_ || owner_ == ownership::borrowed; }
  void expose() noexcept {
    exposed_to_ = std::this_thread::get_id();
    exposed_ = true;
  }
  /// Whether this thread was the last to take it.
  [[nodiscard]] bool exposed_here() const noexcept {
    return exposed_to_ == std::this_thread::get_id();
  }
  /// The stream has been given to code that could begin a capture on it.
  void lend() noexcept { lent_ = true; }
  /// Bracket its part in a recording.
  void enter_recording() noexcept { ++recordings_; }
  void leave_recording() noexcept { --recordings_; }
  /// Asks the stream, unless it is one that nothing can have brought into a capture.
  [[nodiscard]] capture_state capture() const {
    const bool out_of_reach = owner_ == ownership::owned && !exposed_ && !lent_ && recordings_ == 0;
    return out_of_reach ? capture_state() : backend_->graphs().capture_of(*stream_);
  }

  /// Names the stream's present end, with whatever anyone has enqueued on it.
  std::uint64_t tick() noexcept { return ++ticks_; }
  /// The last tick that can be followed without touching a borrowed stream.
  [[nodiscard]] std::uint64_t last_call() const noexcept {
    return borrowed() ? recorded_ : ticks_.load();
  }
  /// Ends a call's work on this stream. The owner of a borrowed stream may destroy it at any time
  /// after that, so its event is recorded now.
  void seal();

  [[nodiscard]] bool has_finished(std::uint64_t tick) const noexcept { return finished_ >= tick; }
  /// Asks the backend whether the stream has finished, as the host may have waited for it through
  /// an event or another stream.
  void poll();
  /// Whether other calls may wait for it in place of the streams that it has waited for.
  [[nodiscard]] bool can_stand_in() const noexcept {
    return owner_ == ownership::recorded || (owner_ == ownership::owned && !exposed_);
  }
  /// Later work here runs after `earlier` has reached `tick`. Returns whether that took a wait.
  bool follow(const std::shared_ptr<stream_state>& earlier, std::uint64_t tick);
  /// Later work here runs after everything now on `earlier`.
  void follow(const std::shared_ptr<stream_state>& earlier) { follow(earlier, earlier->tick()); }

  /// A `follow` that is put off until `catch_up`, and replaces any that is still owed. Launches of
  /// a graph thus cost its other streams nothing until a call uses them.
  void owe(std::shared_ptr<stream_state> earlier, std::uint64_t tick) noexcept;
  /// Makes `later` follow what this stream owes.
  void pass_on_debt(stream_state& later) const;
  void catch_up();

  /// An event at or after the last tick. It stays valid as long as the stream. Throws
  /// `capture_error` if it would have to be recorded into a capture.
  [[nodiscard]] event_handle& end();
  /// The same event as it stands, without touching the stream.
  [[nodiscard]] event_handle& last_record() const noexcept { return *end_; }
  /// Blocks until everything now on the stream has finished.
  void synchronize();

 private:
  std::shared_ptr<backend> backend_;
  std::shared_ptr<stream_handle> stream_;
  std::unique_ptr<event_handle> end_;
  std::optional<std::size_t> place_;
  ownership owner_;
  std::atomic<bool> exposed_ = false;
  std::atomic<std::thread::id> exposed_to_;
  std::atomic<bool> lent_ = false;
  std::atomic<unsigned> recordings_ = 0;
  std::atomic<std::uint64_t> ticks_ = 0;
  std::atomic<std::uint64_t> finished_ = 0;
  std::uint64_t recorded_ = 0;
  std::map<std::weak_ptr<stream_state>, std::uint64_t, std::owner_less<>> followed_;
  std::shared_ptr<stream_state> owed_;
  std::uint64_t owed_tick_ = 0;
};

using stream_list = std::vector<std::shared_ptr<stream_state>>;

/// Appends the stream, unless the list has it.
void add_once(stream_list& streams, const std::shared_ptr<stream_state>& next);

}  // namespace sharded::detail
