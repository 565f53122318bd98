#pragma once

#include <sharded/detail/core/small_vector.hpp>
#include <sharded/detail/runtime/segment.hpp>
#include <sharded/detail/runtime/task.hpp>
#include <sharded/places/call.hpp>

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace sharded::detail {

class sequencer;
struct call_streams;

/// One task or copy of a batch, and the memory it uses.
class step {
 public:
  /// For `batch::add`.
  step(const stream& on, const origin& from);

  step& reads(const region& memory) { return uses(memory, access_mode::read); }
  step& writes(const region& memory) { return uses(memory, access_mode::write); }
  step& updates(const region& memory) { return uses(memory, access_mode::update); }
  step& uses(const region& memory, access_mode mode);
  step& uses(std::span<const region> memory, access_mode mode);
  /// Adjoining parts of one contiguous range, which the simulator then checks as one access.
  step& uses_range(std::span<const region> parts, access_mode mode);
  /// The same for a read that many steps of the batch make. They give the very same span, which
  /// lasts until the batch has run, and its parts are then ordered once for all of them.
  step& reads_with_siblings(std::span<const region> parts);
  /// An access that the simulator checks and the library does not order.
  step& declares(const memory_access& access);
  /// The converse: memory that the library orders, of which `declares` tells the part in use.
  step& orders(const region& memory, access_mode mode);
  /// What the simulator's clock charges, in place of the declared bytes.
  step& costs(const workload& load) noexcept;
  /// Something besides its regions that a graph of the step needs.
  step& keeps(std::shared_ptr<const void> used);
  step& runs(task_entries entries) noexcept;
  /// Names the task, in place of the batch's label.
  step& named(std::string_view label);
  /// Marks a `launch`, whose accesses the program declared.
  step& of_user() noexcept;

 private:
  friend class batch;
  struct dependency {
    segment* owner;
    const identity* container;
    access_mode mode;
  };

  std::shared_ptr<stream_state> state_;
  bool checked_;  ///< Whether the backend reads what is declared.
  task task_;
  std::optional<copy_request> copy_;
  small_vector<dependency, 4> dependencies_;
  std::span<const region> shared_read_;  ///< A batch has at most one.
  std::vector<std::shared_ptr<const void>> kept_;
};

/// Steps that do not depend on one another: the way all work is enqueued. A call with several
/// stages runs one batch for each.
///
/// Each step is ordered after the earlier calls on its regions. All the waits are added before any
/// step is, so that sibling steps never wait for each other.
class batch {
 public:
  batch(group_state& group, const origin& from) noexcept : group_(&group), from_(from) {}

  /// The entries that the group's backend may run.
  [[nodiscard]] wanted_entries wants() const noexcept;

  /// A task. The reference lasts until the next step is added.
  step& add(const stream& on, task_entries entries = {});
  /// A copy of `from.bytes` bytes. A host side is an `untracked` region.
  void copy(const stream& on, copy_kind kind, const region& to, const region& from);

  /// The host sides of the copies so far are the program's, which may touch them before they end.
  void leave_copies_in_flight(std::size_t element_alignment) noexcept;

  /// Enqueues the steps, and empties the batch. If the backend cannot run one of them it throws
  /// before enqueuing any. With `blocking::yes` no step is left running, even when it throws.
  /// Under capture it adds nodes, and refuses to block or to copy to or from the host.
  void run(blocking mode);

 private:
  [[nodiscard]] static call_streams streams_of(std::span<const step> steps);
  [[nodiscard]] static std::span<const region> shared_read_of(std::span<const step> steps) noexcept;
  void enqueue(const sequencer& order, std::span<step> steps);
  static void note_uses(const sequencer& order, std::span<const step> submitted,
                        std::span<history* const> shared);

  group_state* group_;
  origin from_;
  std::vector<step> steps_;
};

/// For a call of several batches: throws now what a later one would throw about the streams of
/// this memory, so that a refused call records nothing.
void check_streams(group_state& group, std::string_view call, std::span<const region> memory);

/// Refuses memory of the caller's that a kernel on this stream would fault on, which would take the
/// whole CUDA context with it. Under capture it passes, since the graph may yet allocate it.
void check_reach(const stream& on, const region& memory, const origin& from);

}  // namespace sharded::detail
