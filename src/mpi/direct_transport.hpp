#pragma once

#include <sharded/detail/runtime/task.hpp>

#include "mpi/process_set.hpp"

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace sharded::detail {

/// Memory on a place that goes to a rank, or comes from one.
struct direct_message {
  std::size_t peer;
  std::span<std::byte> bytes;
};

/// Messages that pass together. Those between two ranks match in order, and none is empty.
struct message_group {
  std::vector<direct_message> sends{};
  std::vector<direct_message> receives{};
};

/// A library that moves messages from place to place as a task on a stream, as NCCL does.
class message_link {
 public:
  message_link() = default;
  message_link(const message_link&) = delete;
  message_link& operator=(const message_link&) = delete;
  virtual ~message_link() = default;

  /// Refuses a stream that it cannot work on.
  virtual void check(const stream& on, std::string_view call) = 0;
  /// The caller keeps the link for as long as the task, or a graph of it, may run.
  [[nodiscard]] virtual task_entries pass(message_group messages) = 0;
};

/// The library's own calls only enqueue. A communicator's verbs first pass their headers over MPI,
/// since the link would hang on a message of another size than its receive.
[[nodiscard]] std::shared_ptr<const transport> make_direct_transport(
    const place_group& group, std::size_t place, std::shared_ptr<const process_set> processes,
    std::shared_ptr<message_link> link);

}  // namespace sharded::detail
