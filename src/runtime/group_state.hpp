#pragma once

#include <sharded/places/stream.hpp>

#include "runtime/allocator.hpp"
#include "runtime/capture.hpp"
#include "runtime/stream_state.hpp"

#include <concepts>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

namespace sharded::detail {

/// What a group shares with its streams and containers: the backend, its streams and its memory.
/// The group's `lib_state` is not here, so that state may itself hold streams and containers.
class group_state : public std::enable_shared_from_this<group_state> {
 public:
  explicit group_state(std::unique_ptr<detail::backend> runner);

  [[nodiscard]] detail::backend& backend() const noexcept { return *backend_; }
  [[nodiscard]] allocator& memory() noexcept { return memory_; }
  [[nodiscard]] capture_tracker& captures() noexcept { return captures_; }
  [[nodiscard]] std::size_t size() const noexcept { return backend_->places().size(); }
  void check_place(std::string_view call, std::size_t place) const;

  /// Held while streams or histories change, and never while the host waits. It is recursive
  /// because a task's device entry, which runs under it, may ask the group for something.
  [[nodiscard]] std::unique_lock<group_mutex> lock() { return std::unique_lock(mutex_); }

  /// The pool's stream, made on first use.
  [[nodiscard]] stream pooled(std::size_t place, std::size_t color);
  [[nodiscard]] stream make_stream(std::size_t place, std::string_view name);
  [[nodiscard]] stream borrow(native_stream foreign, std::size_t place);
  /// A stream for one call's use of a CUDA stream. The group does not remember it.
  [[nodiscard]] std::shared_ptr<stream_state> wrap(native_stream foreign,
                                                   std::optional<std::size_t> place);
  /// A stream of the place that no capture includes, made on first use.
  [[nodiscard]] stream aside(std::size_t place);
  /// A stream that the group does not remember.
  [[nodiscard]] std::shared_ptr<stream_state> make_state(
      std::size_t place, std::string_view name,
      stream_state::ownership owner = stream_state::ownership::owned);

  /// Throws `capture_error` if the group knows of a capture, or a pooled stream is in one.
  void refuse_if_capturing(std::string_view call, std::string_view remedy);
  /// Brings the group's own streams into a capture that has just begun.
  void join_streams(recording& capture);
  /// Brings in only those on which this thread may enqueue work that the library cannot see.
  void join_exposed_streams(recording& capture);

  void fork_from(const std::shared_ptr<stream_state>& source);
  void join_into(const std::shared_ptr<stream_state>& target);
  /// Blocks until all work on every stream has finished. Refused if one of them is capturing.
  void sync();

  /// Keeps a destructor's failure, if there is one, for `throw_pending`.
  void defer(const std::exception_ptr& failure) noexcept;
  /// Has `throw_pending` call `poll`, which throws what tasks that have finished found wrong.
  void watch(std::function<void()> poll);
  void throw_pending();

  void set_cancellation_poll(std::function<void()> poll) { cancellation_poll_ = std::move(poll); }
  /// Runs it, unless this thread holds the lock.
  void poll_for_cancellation();

 private:
  [[nodiscard]] stream_list pool() const;
  void make_first_colors();
  /// Orders a new pooled stream as if it had been there for the forks so far.
  void inherit_forks(const std::shared_ptr<stream_state>& made,
                     const std::shared_ptr<stream_state>& first);
  stream remember(std::shared_ptr<stream_state> extra);
  void forget_idle_extras();

  std::shared_ptr<detail::backend> backend_;
  allocator memory_;
  group_mutex mutex_;
  std::map<std::pair<std::size_t, std::size_t>, std::shared_ptr<stream_state>>
      pool_;  ///< Place, color.
  std::vector<std::shared_ptr<stream_state>>
      extras_;  ///< Made or borrowed; kept while they have work.
  std::map<std::size_t, std::shared_ptr<stream_state>> asides_;
  capture_tracker captures_{*this, mutex_};
  std::uint64_t fork_count_ = 0;
  std::exception_ptr deferred_;
  std::vector<std::function<void()>> polls_;
  std::function<void()> cancellation_poll_;
};

/// The streams on which a `release_action` frees the memory of these homes, each ordered after its
/// home. They are the homes themselves, unless the release is late and a home is borrowed. Throws
/// `capture_error` if the release must wait. The group's lock is held.
[[nodiscard]] stream_list streams_for_release(group_state& group, const stream_list& homes,
                                              release_time time);

}  // namespace sharded::detail
