#pragma once

#include "runtime/backend.hpp"
#include "sim/machine.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

// Graphs, and the stream captures that record them. Capture follows CUDA's state machine, and a
// call that breaks it throws `capture_error`.
namespace sharded::detail::simulated {

/// What a capture records: nodes in program order, each on one of the streams that took part.
struct graph_program {
  struct member {
    std::size_t place;
    std::string name;
  };

  struct node {
    std::size_t member;
    std::vector<std::size_t> after;  ///< Earlier nodes.
    /// Makes the recorded call on a stream. It holds the arguments as they were.
    std::function<void(stream_point&)> replay;
    bool is_note = false;  ///< For the checker alone: it is no work, and need not be joined.
  };

  std::vector<member> members;
  std::vector<node> nodes;
  std::vector<std::shared_ptr<block>> allocations;
  std::vector<std::shared_ptr<const void>> tokens;
};

/// A program that can be launched. It replays on streams of its own, so the checker sees exactly
/// the edges that were recorded.
class executable_graph {
 public:
  executable_graph(machine& owner, graph_program program);

  void launch(stream_point& end, const origin& from);

  [[nodiscard]] const graph_program& program() const noexcept { return program_; }
  /// The end of the last launch.
  [[nodiscard]] const stream_point& last_launch() const noexcept { return last_; }

 private:
  void replay_nodes();
  void join(stream_point& end);

  machine* machine_;
  graph_program program_;
  std::vector<stream_point> streams_;
  stream_point last_;
};

struct open_capture {
  std::uint64_t id = 0;
  capture_mode mode = capture_mode::global;
  capture_status status = capture_status::active;  ///< None once it has ended.
  std::thread::id thread = std::this_thread::get_id();
  bool has_blocking_stream = false;
  graph_program program{};
};

/// What a stream or an event holds of a capture: the nodes that whatever comes next will follow.
struct capture_point {
  std::shared_ptr<open_capture> of{};
  std::vector<std::size_t> frontier{};

  [[nodiscard]] bool capturing() const noexcept { return of && of->status != capture_status::none; }
};

struct capture_stream {
  graph_program::member identity;
  bool blocking = false;
  capture_point point{};
  std::size_t member = 0;  ///< Zero for the stream that began the capture.

  [[nodiscard]] bool capturing() const noexcept { return point.capturing(); }
  [[nodiscard]] capture_state state() const noexcept;
  /// The capture's program. The stream is capturing, and this throws if that is invalidated.
  [[nodiscard]] graph_program& program(std::string_view call) const;
  void add_node(std::string_view call, std::function<void(stream_point&)> replay);
  /// Adds something that each launch does in its turn and that no other node waits for.
  void add_note(std::string_view call, std::function<void()> note) const;
  [[nodiscard]] capture_point record();
  /// One of the stream and the event is of a capture.
  void wait(const capture_point& event);
};

/// Throws, and invalidates the capture, if the host may not wait for the stream or event.
void check_outside_capture(const capture_point& point, capture_error_kind kind,
                           std::string_view call);

/// The captures in progress.
class captures {
 public:
  void begin(capture_stream& origin, capture_mode mode);
  [[nodiscard]] graph_program end(const capture_stream& origin);
  /// Ends them all with no result.
  void abandon() noexcept;

  /// Comes before a call that the modes of captures on other streams may forbid.
  void check_unsafe_call(std::string_view call);
  [[nodiscard]] bool on_a_blocking_stream() const noexcept;

 private:
  std::vector<std::shared_ptr<open_capture>> open_;
  std::uint64_t begun_ = 0;
};

}  // namespace sharded::detail::simulated
