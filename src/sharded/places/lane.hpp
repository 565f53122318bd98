#pragma once

#include <sharded/seam/backend.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

namespace sharded::detail {

/// A backend stream, and what the host knows about its progress. That knowledge lets the library
/// skip every wait that is already implied, and record an event only when someone needs it.
///
/// The group's mutex guards all but `synchronize`.
class lane {
 public:
  enum class ownership : std::uint8_t { owned, borrowed };

  lane(std::shared_ptr<backend> engine, std::unique_ptr<stream_handle> stream,
       std::optional<std::size_t> place, ownership owner);

  [[nodiscard]] stream_handle& handle() const noexcept { return *stream_; }
  [[nodiscard]] std::optional<std::size_t> place() const noexcept { return place_; }
  [[nodiscard]] bool borrowed() const noexcept { return owner_ == ownership::borrowed; }

  /// Names the stream's present end, with whatever anyone has enqueued on it.
  std::uint64_t tick() noexcept { return ++ticks_; }
  /// Ends a call's work on this lane. The owner of a borrowed stream may destroy it at any time
  /// after that, so its event is recorded now.
  void seal();

  [[nodiscard]] bool has_finished(std::uint64_t tick) const noexcept { return finished_ >= tick; }
  /// Asks the backend whether the lane has finished, as the host may have waited for it through an
  /// event or another stream.
  void poll();
  /// Later work here runs after `earlier` has reached `tick`.
  void follow(const std::shared_ptr<lane>& earlier, std::uint64_t tick);
  /// Later work here runs after everything now on `earlier`.
  void follow(const std::shared_ptr<lane>& earlier) { follow(earlier, earlier->tick()); }

  /// An event at or after the last tick. It stays valid as long as the lane.
  [[nodiscard]] event_handle& end();
  /// The same event as it stands, without touching the stream.
  [[nodiscard]] event_handle& last_record() const noexcept { return *end_; }
  /// Blocks until everything now on the stream has finished.
  void synchronize();

 private:
  std::shared_ptr<backend> backend_;
  std::unique_ptr<stream_handle> stream_;
  std::unique_ptr<event_handle> end_;
  std::optional<std::size_t> place_;
  ownership owner_;
  std::atomic<std::uint64_t> ticks_ = 0;
  std::atomic<std::uint64_t> finished_ = 0;
  std::uint64_t recorded_ = 0;
  std::map<std::weak_ptr<lane>, std::uint64_t, std::owner_less<>> followed_;
};

}  // namespace sharded::detail
