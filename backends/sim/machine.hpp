#pragma once

#include "runtime/backend.hpp"
#include "sim/checker.hpp"
#include "sim/clocks.hpp"
#include "sim/heap.hpp"
#include "sim/host_copies.hpp"
#include "sim/scheduler.hpp"

#include <cstddef>
#include <exception>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <vector>

// The simulated hardware, which ties the heap, the checker, the timeline and the scheduler
// together.
namespace sharded::detail::simulated {

/// A point in a stream, as the checker, the clock and the scheduler each see it.
struct stream_point {
  std::shared_ptr<stream_info> stream{};
  vector_clock order{};
  instant time{};
  scheduler::position queued{};
};

/// A task or a copy, complete in itself: it is checked, then timed, then queued.
struct operation {
  std::string label{};
  std::source_location where{};
  std::vector<declared_access> accesses{};
  workload load{};
  host_entry work{};
  bool is_users = false;  ///< The program wrote its accesses, and may have got them wrong.
  std::optional<copy_request> left_in_flight{};  ///< A copy of the program's own host memory.
};

/// For one thread at a time. A stream is given as the point at its end.
class machine {
 public:
  /// The options are valid.
  machine(const sim::options& options, std::ostream& log);
  machine(const machine&) = delete;
  machine& operator=(const machine&) = delete;
  ~machine();

  [[nodiscard]] stream_point make_stream(std::size_t place, std::string_view name);
  void enqueue(stream_point& end, operation next);
  [[nodiscard]] stream_point record(stream_point& end);
  void wait(stream_point& end, const stream_point& awaited);
  /// A graph's launch runs on streams of its own, which wait only for `start` and one another.
  void fork(const stream_point& start, stream_point& member);
  void join(stream_point& end, std::span<const stream_point> members);
  /// Runs the work before the point, and orders the host after it.
  void finish(stream_point point);
  /// Runs the work before the point, and orders nothing until `finish_polled`. Not inside a task.
  void poll(const stream_point& point);
  void finish_polled();
  /// Runs all the work, and lets go of the host memory in `bytes`, or of all. That orders nothing,
  /// so it hides no hazard.
  void run_pending(interval bytes = host_copies::everywhere) noexcept;
  /// Throws a hazard if a copy is in flight, and leaves its host memory alone from then on.
  void end_test();
  /// The memory is being given back to the host, which may use its addresses again.
  void forget(interval bytes) { checker_.forget(bytes); }
  /// The host is about to use adopted memory.
  void host_access(interval bytes, access_mode mode, const origin& from);
  void begin_teardown() noexcept;
  [[nodiscard]] bool inside_task() const noexcept { return scheduler_.inside_task(); }

  /// `end` is null for a mapping, which is not in stream order.
  [[nodiscard]] void* allocate(stream_point* end, std::size_t bytes, std::size_t alignment,
                               std::span<const granule_run> charges, const origin& from);
  void free(stream_point* end, void* memory, const origin& from) noexcept;
  /// Frees a mapping after the points. It takes up its places' capacity until `free` unmaps it.
  void retire(void* memory, std::span<const stream_point> last_uses, const origin& from);

  /// The address for a graph's allocation, kept until the pointer is dropped. It is not yet usable.
  [[nodiscard]] std::shared_ptr<block> reserve(std::size_t alignment, const granule_run& charge,
                                               const origin& from);
  /// What a launch does with that.
  void allocate_reserved(stream_point& end, block& reserved, const origin& from);
  [[nodiscard]] bool is_of_a_graph(const void* memory) noexcept;

  [[nodiscard]] step_ptr adopt(interval bytes, const origin& from);
  void end_adoption(interval bytes, const step& adoption) noexcept;

  [[nodiscard]] std::shared_ptr<const watched_bytes> watch(std::vector<interval> original,
                                                           std::function<bool()> is_replaced,
                                                           const origin& from);
  void relocate(interval bytes, address to) { watches_.relocate(bytes, to); }
  void check_unchanged(const watched_bytes& original, const origin& use);

  [[nodiscard]] failures& pending() noexcept { return failures_; }
  [[nodiscard]] const timeline& clock() const noexcept { return timeline_; }

 private:
  struct retirement {
    block* range;
    std::vector<scheduler::position> last_uses;
    bool passed_check;
  };

  [[nodiscard]] step_ptr make_step(const stream_point* end, std::string label,
                                   std::source_location where);
  void admit(const step_ptr& what, const operation& next, const vector_clock& now);
  /// The work of a launch, made to check that it keeps to its accesses.
  [[nodiscard]] host_entry confined(const step_ptr& what, operation launch);
  [[nodiscard]] bool passes_check(const step& free, address pointer, const vector_clock& now);
  void release(stream_point* end, address pointer, const origin& from);
  void unmap_retired(address pointer, const origin& from);
  void trim_quarantine();
  [[nodiscard]] bool unwinding() const noexcept {
    return std::uncaught_exceptions() > exceptions_at_start_;
  }

  std::ostream* log_;
  bool checking_;
  bool thorough_;
  std::uint64_t streams_ = 0;
  std::uint64_t unnamed_streams_ = 0;
  std::uint64_t steps_ = 0;
  int exceptions_at_start_ = std::uncaught_exceptions();
  std::map<address, retirement> retired_;
  polled_steps polled_;
  instant polled_until_{};
  failures failures_;
  heap heap_;
  checker checker_;
  watches watches_;
  timeline timeline_;
  scheduler scheduler_;
  host_copies host_copies_;
};

}  // namespace sharded::detail::simulated
