#pragma once

#include "sim/history.hpp"
#include "sim/poison.hpp"
#include "sim/scheduler.hpp"

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

// The host's own loads and stores pass no checker, so they are found by what they do to the bytes.
// From its call until the host has waited for it, a copy works on a private buffer. The source of
// an upload must stay equal to that buffer. The destination of a download holds poison, which must
// stay too, and gets its data only from the wait. So no outcome depends on the schedule.
namespace sharded::detail::simulated {

/// The copies to and from host memory that were left in flight, and that the host has not waited
/// for.
class host_copies {
 public:
  static constexpr interval everywhere{.begin = 0, .end = ~address{0}};

  host_copies(scheduler& work, failures& kept) noexcept : scheduler_(&work), failures_(&kept) {}

  [[nodiscard]] bool empty() const noexcept { return in_flight_.empty(); }

  /// Throws a hazard if the host has changed the memory of a copy that overlaps the bytes.
  void check(interval bytes);
  /// Ends the copies that a checked access would disturb, or whose data it needs.
  void make_way(interval bytes, access_mode mode);
  /// Enqueues a checked copy on the stream that ends at `end`. It makes its own way.
  void enqueue(const copy_request& request, const step_ptr& by, scheduler::position& end);

  /// Ends the copies that the host has now waited for. Their hazards are kept for that wait.
  void end_finished();
  /// Ends those that overlap the bytes, which are about to be given up.
  void end_all(interval bytes);
  /// Forgets them all without touching the host's memory, which may be gone. Returns the first.
  step_ptr abandon() noexcept;

  /// The destinations that hold poison.
  [[nodiscard]] std::vector<interval> poisoned() const;

 private:
  struct copy {
    step_ptr by;
    caller enqueued_by;
    access_mode mode;  ///< What it does to the host's memory.
    std::span<std::byte> host;
    poison_kind poison;
    std::shared_ptr<std::byte[]> buffer;  // NOLINT(*-c-arrays): a vector would be zeroed first.
    scheduler::position done;

    /// Throws a hazard if the host has written.
    void check() const;
  };

  /// Removes and returns the copies that overlap the bytes and pass the test.
  template <class Test>
  [[nodiscard]] std::vector<copy> take(interval bytes, const Test& test);
  void keep(copy next);
  void end(const copy& finished);
  /// Overwrites what an upload has taken from downloads in flight with their data, if there are
  /// any.
  [[nodiscard]] bool relay_into(const copy& upload);

  scheduler* scheduler_;
  failures* failures_;
  std::multimap<address, copy> in_flight_;
  std::size_t longest_ = 0;
};

}  // namespace sharded::detail::simulated
