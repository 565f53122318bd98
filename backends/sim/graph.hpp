#pragma once

#include "sim/machine.hpp"

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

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

}  // namespace sharded::detail::simulated
