#pragma once

#include <sharded/detail/core/internals.hpp>
#include <sharded/places/call.hpp>
#include <sharded/places/capture_error.hpp>
#include <sharded/places/place_group.hpp>

#include <functional>
#include <memory>
#include <source_location>

namespace sharded {

namespace detail {
class graph_state;
}  // namespace detail

/// A CUDA graph, or its equivalent on another backend. A launch replays the recorded calls on the
/// containers' current contents. Numbers that were passed by value stay as they were. It is used by
/// one thread at a time, and may be destroyed with launches in flight, and after its group.
class graph {
  using site = std::source_location;

 public:
  /// Holds nothing, like a graph that was moved from, and refuses to launch.
  graph() noexcept;
  graph(graph&& other) noexcept;
  graph& operator=(graph&& other) noexcept;
  ~graph();

  /// Enqueues the recorded calls. A graph from `capture` runs in program order with the group's
  /// other calls. Throws `capture_error` during a capture, if the graph is stale, or if memory that
  /// its last launch allocated has not been freed.
  void launch(site where = site::current()) const;
  /// The same, and it also runs after what is now on the stream and before what comes later.
  void launch(const any_stream& on, site where = site::current()) const;

  /// Whether it holds nothing, or a container that it uses has since been assigned over,
  /// rebalanced, repartitioned or resized, or has dropped its plans. Then capture it again.
  [[nodiscard]] bool is_stale() const noexcept;

 private:
  friend struct detail::internals;
  explicit graph(std::unique_ptr<detail::graph_state> state) noexcept;
  [[nodiscard]] detail::graph_state& state() const;

  std::unique_ptr<detail::graph_state> state_;
};

/// Records the calls that `body` makes on the group, and runs none of them. The graph keeps alive
/// the containers, scratch memory and plans that they use.
///
/// A call that cannot be recorded throws `capture_error` and leaves the capture valid. So does any
/// call that another thread enqueues on the group meanwhile. If `body` throws, the capture is ended
/// and dropped.
[[nodiscard]] graph capture(located<place_group> group, const std::function<void()>& body);

namespace detail {

/// `capture`, for the library's own graphs. Other threads' calls on the group wait for it and are
/// not refused, so `body` must not wait for them. The streams that take part are those
/// that its calls use, and those whose native handle this thread took last.
[[nodiscard]] graph capture_unseen(located<place_group> group, const std::function<void()>& body);

}  // namespace detail

/// `cudaStreamBeginCapture`, on any backend. Bring the group or its containers in with
/// `fork_from(origin)`, and back with `join_into(origin)`.
void begin_capture(const stream& origin, capture_mode mode = capture_mode::global);
/// `cudaStreamEndCapture` and `cudaGraphInstantiate`. As with those, the graph borrows the group
/// and the containers, is never stale, and is ordered only with the stream that it is launched on.
[[nodiscard]] graph end_capture(const stream& origin);

/// Whether the stream is capturing, or CUDA's legacy stream shows that a blocking stream is. A
/// capture on some other non-blocking stream cannot be seen.
[[nodiscard]] bool stream_in_capture(const any_stream& asked);

}  // namespace sharded
