#pragma once

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/task.hpp>
#include <sharded/places/capture_error.hpp>
#include <sharded/places/place.hpp>
#include <sharded/places/simulator.hpp>

#include "core/split.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

// Everything that differs between a GPU, the CPU and the simulator, in three parts: `backend`,
// `capture_backend` and `checking_backend`.
namespace sharded::detail {

enum class capture_status : std::uint8_t {
  none,
  active,
  invalidated,
  implicit,  ///< Of CUDA's legacy stream, while a stream that it would wait for is capturing.
};

/// What a stream says when it is asked.
struct capture_state {
  capture_status status = capture_status::none;
  std::uint64_t id = 0;  ///< Of the capture, and zero unless that is active.

  [[nodiscard]] bool idle() const noexcept { return status == capture_status::none; }
};

/// Throws `capture_error` with the message "call: parts".
template <class... Parts>
[[noreturn]] void fail_capture(capture_error_kind kind, std::string_view call,
                               const Parts&... parts) {
  throw capture_error(kind, concat(call, ": ", parts...));
}

/// The same for a fault that a backend finds, in the words that all backends use.
[[noreturn]] void fail_in_backend(capture_error_kind kind, std::string_view call);

/// A backend makes its calls in relaxed mode, so that they cannot invalidate a capture on an
/// unrelated stream. While one of these lives, its thread's calls are made as plain CUDA calls
/// would be. That is how the backends' rules for the modes are compared.
class unrelaxed_scope {
 public:
  unrelaxed_scope() noexcept;
  unrelaxed_scope(const unrelaxed_scope&) = delete;
  unrelaxed_scope& operator=(const unrelaxed_scope&) = delete;
  ~unrelaxed_scope();

  [[nodiscard]] static bool on_this_thread() noexcept;
};

/// Something a backend made, released by its destructor. It must not outlive that backend.
class handle {
 public:
  handle() = default;
  handle(const handle&) = delete;
  handle& operator=(const handle&) = delete;
  virtual ~handle() = default;
};

/// An in-order queue. Destroying it does not wait, and its work still runs.
class stream_handle : public handle {
 public:
  /// Empty without a GPU.
  [[nodiscard]] virtual std::optional<native_stream> native() const noexcept = 0;
  /// False of CUDA's legacy stream.
  [[nodiscard]] virtual bool can_capture() const noexcept { return true; }
};

/// A point in a stream. Destroying it does not affect the waits already enqueued.
class event_handle : public handle {};

/// Host memory that tasks can use once it is adopted, aligned to 256 bytes. The host has
/// synchronized with them when it destroys this.
class host_block : public handle {
 public:
  [[nodiscard]] virtual std::byte* data() const noexcept = 0;
};

/// What a capture recorded, ready to launch. Destroying it does not affect its launches.
class graph_handle : public handle {};

using event_list = std::span<const std::unique_ptr<event_handle>>;

enum class event_timing : std::uint8_t { off, on };

class capture_backend;
class link_health;
class checking_backend;

/// What every backend has: memory, streams, events and tasks, at the level of bytes.
///
/// Every call is thread-safe and leaves the caller's current device as it was. A call that throws
/// has enqueued nothing. The destructor finishes all work on the backend's own streams.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  [[nodiscard]] virtual backend_kind kind() const noexcept = 0;
  [[nodiscard]] virtual std::span<const place> places() const noexcept = 0;
  /// Makes the place's context current on this thread until the handle is destroyed.
  [[nodiscard]] virtual std::unique_ptr<handle> activate(std::size_t place) = 0;

  /// Memory of the stream's place, usable in the stream's order. `bytes` is not zero and
  /// `alignment` is a power of two. Like `map`, it waits for earlier frees before it gives up.
  [[nodiscard]] virtual void* allocate(stream_handle& stream, std::size_t bytes,
                                       std::size_t alignment, const origin& from) = 0;
  /// Gives memory back in the stream's order. A failure is kept for `check`.
  virtual void free(stream_handle& stream, void* memory, const origin& from) noexcept = 0;

  /// Slow on a GPU, so keep the result. `bytes` is not zero.
  [[nodiscard]] virtual std::unique_ptr<host_block> allocate_on_host(std::size_t bytes,
                                                                     const origin& from) = 0;

  /// The unit in which a contiguous range is shared out among places.
  [[nodiscard]] virtual std::size_t granularity() = 0;
  /// One range of `bytes` (not zero) backed by `runs`, usable at once from every place.
  [[nodiscard]] virtual void* map(std::size_t bytes, std::span<const granule_run> runs,
                                  const origin& from) = 0;
  /// Not stream-ordered. Either the range is retired and its events have finished, or the host has
  /// synchronized with every use.
  virtual void unmap(void* memory, const origin& from) noexcept = 0;

  /// Throws if kernels of the place, or without one of any place, could not use the caller's
  /// memory. The simulator leaves that to the task that declares it.
  virtual void check_reach(std::span<const std::byte> /*memory*/,
                           std::optional<std::size_t> /*place*/, const origin& /*from*/) {}

  [[nodiscard]] virtual std::unique_ptr<stream_handle> make_stream(std::size_t place,
                                                                   std::string_view name) = 0;
  /// Wraps the caller's CUDA stream. Without a place it can only record and wait, and is taken to
  /// be on the current device. Without a GPU it throws `error_code::unsupported`.
  [[nodiscard]] virtual std::unique_ptr<stream_handle> borrow_stream(
      native_stream stream, std::optional<std::size_t> place) = 0;
  /// An event that can be recorded on any stream of the same device as `stream`.
  [[nodiscard]] virtual std::unique_ptr<event_handle> make_event(stream_handle& stream,
                                                                 event_timing timing) = 0;

  /// Overwrites the event with the stream's present end.
  virtual void record(event_handle& event, stream_handle& stream) = 0;
  /// Later work on the stream follows the event's latest record as of this call, if it has one.
  virtual void wait(stream_handle& stream, event_handle& event) = 0;
  virtual void synchronize(stream_handle& stream) = 0;
  virtual void synchronize(event_handle& event) = 0;
  /// Never blocks, and is true if the host has synchronized with the event. It is for releasing
  /// resources and orders nothing, since a program cannot count on when the library polls.
  [[nodiscard]] virtual bool finished(event_handle& event) = 0;
  /// Seconds between two finished timing events of one stream.
  [[nodiscard]] virtual double elapsed(event_handle& start, event_handle& stop) = 0;

  /// Enqueues a copy between ranges that do not overlap. A host range stays valid and untouched
  /// until the host has synchronized with the copy.
  virtual void copy(stream_handle& stream, const copy_request& request, const origin& from) = 0;
  /// Whether the task has the entry that this backend runs.
  [[nodiscard]] virtual bool can_run(const task& work) const noexcept = 0;
  virtual void submit(stream_handle& stream, task work) = 0;
  /// Calls `enqueue`, which makes only copies and tasks that need not wait for one another except
  /// on one stream. A backend that runs work before it returns does so after the last of them.
  virtual void enqueue_together(const std::function<void()>& enqueue) { enqueue(); }

  /// Throws the oldest failure that no call could throw, such as one in `free`, and forgets it.
  virtual void throw_pending() = 0;

  /// Once that link has failed, every `synchronize` throws, up to the first after it is closed.
  /// Only a backend that a link runs on needs it.
  virtual void depend_on(const std::shared_ptr<const link_health>& /*link*/) {}

  /// The other two parts, which last as long as this one.
  [[nodiscard]] virtual capture_backend& graphs() noexcept = 0;
  /// Null unless the backend checks the program.
  [[nodiscard]] virtual checking_backend* checker() noexcept { return nullptr; }
};

/// Graph capture. It follows CUDA's rules, which spec/capture.md lists, and breaking one throws
/// `capture_error`. On a capturing stream `allocate`, `free`, `copy` and `submit` add a node.
class capture_backend {
 public:
  capture_backend() = default;
  capture_backend(const capture_backend&) = delete;
  capture_backend& operator=(const capture_backend&) = delete;
  virtual ~capture_backend() = default;

  [[nodiscard]] virtual capture_state capture_of(stream_handle& stream) = 0;
  /// A stream that CUDA's legacy stream waits for, as one from `cudaStreamCreate` is.
  [[nodiscard]] virtual std::unique_ptr<stream_handle> make_blocking_stream(std::size_t place) = 0;
  /// Whether a blocking stream is capturing. Captures on other streams cannot be seen this way.
  [[nodiscard]] virtual bool probe_legacy_stream() = 0;
  virtual void begin_capture(stream_handle& stream, capture_mode mode) = 0;
  /// Keeps `token` until the graph that the stream is capturing and all its launches have ended.
  /// Any thread may release it, and its destructor must not call the backend.
  virtual void attach(stream_handle& stream, std::shared_ptr<const void> token) = 0;
  [[nodiscard]] virtual std::unique_ptr<graph_handle> end_capture(stream_handle& stream) = 0;
  /// Runs the graph after the stream's work and after its own last launch. If the simulator throws
  /// a hazard, the nodes before it have been enqueued.
  virtual void launch(stream_handle& stream, graph_handle& graph, const origin& from) = 0;
};

/// Stands for a copy of some memory, and notices when the original changes.
class copy_watch : public handle {
 public:
  /// Declares that the memory has just been copied, and that the copy is meant to stay equal to it.
  /// `is_replaced` tells whether the program has since put other memory in its place.
  virtual void copied(std::span<const std::span<const std::byte>> original,
                      const std::function<bool()>& is_replaced, const origin& from) = 0;
  /// Throws if the original has changed since, naming the call that would use the copy.
  virtual void check(const origin& use) const = 0;
};

/// What a backend that checks the program must be told besides its tasks, and its controls.
class checking_backend {
 public:
  checking_backend() = default;
  checking_backend(const checking_backend&) = delete;
  checking_backend& operator=(const checking_backend&) = delete;
  virtual ~checking_backend() = default;

  /// Declares the caller's memory usable and written until the handle is destroyed. It may lie
  /// inside an allocation or overlap other adopted memory.
  [[nodiscard]] virtual std::unique_ptr<handle> adopt(std::span<const std::byte> memory,
                                                      const origin& from) = 0;
  /// Declares that the host is about to use some adopted memory, which is not empty.
  virtual void host_access(std::span<const std::byte> memory, access_mode mode,
                           const origin& from) = 0;
  /// Declares that the program has freed a mapping, after the events.
  virtual void retire(void* memory, event_list last_uses, const origin& from) noexcept = 0;
  /// For a copy that is made and read on this stream, which must outlive the watch.
  [[nodiscard]] virtual std::unique_ptr<copy_watch> watch(stream_handle& stream) = 0;
  /// Declares that these bytes live on at `to`, where their watches follow them.
  virtual void relocate(std::span<const std::byte> bytes, const std::byte* to) = 0;

  /// Whether the program itself has synchronized with the event. Only then may a wait for it be
  /// left out, as `finished` would let a missing wait go unseen.
  [[nodiscard]] virtual bool settled(event_handle& event) = 0;
  /// Orders the host after every event that `finished` was true of.
  virtual void synchronize_polled() = 0;
  /// Declares that the program's host buffers may be gone. Throws a hazard if a copy still uses
  /// one.
  virtual void end_test() = 0;
  /// Comes before the wait with which a group ends. If an exception is the cause, it drops the
  /// pending work, whose host buffers may be gone, and then refuses more.
  virtual void begin_teardown() noexcept = 0;

  /// Replaces the faults, counting from the next call.
  virtual void inject(const sim::faults& faults) = 0;
  /// The calls since the backend was made.
  [[nodiscard]] virtual sim::call_counts counts() const = 0;
  /// Writes the timeline in Chrome trace format. Throws if tracing is off.
  virtual void write_trace(std::ostream& out) const = 0;
};

}  // namespace sharded::detail
