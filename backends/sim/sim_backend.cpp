#include "sim/sim_backend.hpp"

#include <sharded/core/fail.hpp>

#include "sim/fault_counter.hpp"
#include "sim/machine.hpp"
#include "sim/operations.hpp"
#include "sim/options.hpp"
#include "sim/trace.hpp"

#include <algorithm>
#include <bit>
#include <concepts>
#include <iostream>
#include <mutex>

namespace sharded::detail {
namespace simulated {
namespace {

// Recursive, because what a task captured may free memory when the finished task is destroyed.
using lock = std::scoped_lock<std::recursive_mutex>;

// An event in flight finishes at this poll. Were that up to the schedule, so would memory use be.
constexpr std::size_t finishing_poll = 4;

struct sim_stream final : stream_handle {
  explicit sim_stream(stream_point start) : end(std::move(start)) {}
  [[nodiscard]] std::optional<native_stream> native() const noexcept override { return {}; }

  stream_point end;
};

struct sim_event final : event_handle {
  sim_event(int its_device, event_timing its_timing) : device(its_device), timing(its_timing) {}

  int device;
  event_timing timing;
  stream_point point;  // On no stream until it is recorded.
  std::size_t polls = 0;
};

class sim_adoption final : public handle {
 public:
  sim_adoption(std::recursive_mutex& mutex, machine& owner, interval bytes, const origin& from)
      : mutex_(&mutex), owner_(&owner), bytes_(bytes), step_(owner.adopt(bytes, from)) {}
  sim_adoption(const sim_adoption&) = delete;
  sim_adoption& operator=(const sim_adoption&) = delete;
  ~sim_adoption() override {
    const lock held(*mutex_);
    owner_->end_adoption(bytes_, *step_);
  }

 private:
  std::recursive_mutex* mutex_;
  machine* owner_;
  interval bytes_;
  step_ptr step_;
};

class sim_watch final : public copy_watch {
 public:
  sim_watch(std::recursive_mutex& mutex, machine& owner, std::vector<interval> original,
            const origin& from)
      : mutex_(&mutex), owner_(&owner), original_(owner.watch(std::move(original), from)) {}

  void check(const origin& use) const override {
    const lock held(*mutex_);
    owner_->check_unchanged(*original_, use);
  }

 private:
  std::recursive_mutex* mutex_;
  machine* owner_;
  std::shared_ptr<const watched_bytes> original_;
};

stream_point& end_of(stream_handle& stream) noexcept {
  return static_cast<sim_stream&>(stream).end;
}

sim_event& state_of(event_handle& event) noexcept {
  return static_cast<sim_event&>(event);
}

// Adds the lock, the argument checks and the injected faults to a machine.
class sim_backend final : public backend, public simulation {
 public:
  sim_backend(const sim::options& options, std::ostream& log)
      : places_(make_places(options)), granularity_(options.granularity), machine_(options, log) {
    inject(options.faults);
  }

  [[nodiscard]] backend_kind kind() const noexcept override { return backend_kind::sim; }
  [[nodiscard]] std::span<const place> places() const noexcept override { return places_; }
  [[nodiscard]] std::size_t granularity() override { return granularity_; }
  [[nodiscard]] simulation* simulator() noexcept override { return this; }

  [[nodiscard]] std::unique_ptr<handle> activate(std::size_t place) override {
    check_place("activate", place);
    return std::make_unique<handle>();
  }

  [[nodiscard]] void* allocate(stream_handle& stream, std::size_t bytes, std::size_t alignment,
                               const origin& from) override {
    const lock held(mutex_);
    if (!std::has_single_bit(alignment)) {
      refuse(from.label, "the alignment is ", alignment, "; give a power of two");
    }
    const granule_run charge{.place = end_of(stream).stream->place, .bytes = bytes};
    return settling_on_failure([&] {
      count_allocation(bytes, from);
      return machine_.allocate(&end_of(stream), bytes, alignment, {&charge, 1}, from);
    });
  }

  void free(stream_handle& stream, void* memory, const origin& from) noexcept override {
    const lock held(mutex_);
    machine_.free(&end_of(stream), memory, from);
  }

  [[nodiscard]] void* map(std::size_t bytes, std::span<const granule_run> runs,
                          const origin& from) override {
    constexpr std::size_t alignment = 4096;
    const lock held(mutex_);
    check_runs(bytes, runs, from);
    return settling_on_failure([&] {
      count_allocation(bytes, from);
      return machine_.allocate(nullptr, bytes, alignment, runs, from);
    });
  }

  void retire(void* memory, event_list last_uses, const origin& from) noexcept override {
    const lock held(mutex_);
    try {
      std::vector<stream_point> points;
      points.reserve(last_uses.size());
      for (const auto& use : last_uses) {
        points.push_back(state_of(*use).point);
      }
      machine_.retire(memory, points, from);
    } catch (...) {
      machine_.pending().keep_current(failure_source::noexcept_call);
    }
  }

  void unmap(void* memory, const origin& from) noexcept override {
    const lock held(mutex_);
    machine_.free(nullptr, memory, from);
  }

  [[nodiscard]] std::unique_ptr<handle> adopt(std::span<const std::byte> memory,
                                              const origin& from) override {
    const lock held(mutex_);
    const address first = address_of(memory.data());
    if (first == 0 && !memory.empty()) {
      refuse(from.label, "the pointer to ", memory.size(), " bytes is null; give real memory");
    }
    const interval bytes{.begin = first, .end = first + memory.size()};
    return settling_on_failure(
        [&] { return std::make_unique<sim_adoption>(mutex_, machine_, bytes, from); });
  }

  [[nodiscard]] std::unique_ptr<copy_watch> watch(
      std::span<const std::span<const std::byte>> original, const origin& from) override {
    std::vector<interval> ranges;
    for (const std::span<const std::byte> part : original) {
      ranges.push_back({address_of(part.data()), address_of(part.data()) + part.size()});
    }
    const lock held(mutex_);
    return std::make_unique<sim_watch>(mutex_, machine_, std::move(ranges), from);
  }

  [[nodiscard]] std::unique_ptr<stream_handle> make_stream(std::size_t place,
                                                           std::string_view name) override {
    const lock held(mutex_);
    check_place("make_stream", place);
    return std::make_unique<sim_stream>(machine_.make_stream(place, name));
  }

  [[nodiscard]] std::unique_ptr<stream_handle> borrow_stream(
      native_stream /*stream*/, std::optional<std::size_t> /*place*/) override {
    fail(error_code::unsupported, "borrow_stream",
         "a simulated group cannot use a CUDA stream; make a stream from the group instead");
  }

  [[nodiscard]] std::unique_ptr<event_handle> make_event(stream_handle& stream,
                                                         event_timing timing) override {
    return std::make_unique<sim_event>(device_of(stream), timing);
  }

  void record(event_handle& event, stream_handle& stream) override {
    const lock held(mutex_);
    sim_event& state = state_of(event);
    if (state.device != device_of(stream)) {
      refuse("record", "the event is of device ", state.device, " and the stream of device ",
             device_of(stream), "; make the event from a stream of the same device");
    }
    state.point = machine_.record(end_of(stream));
    state.polls = 0;
  }

  void wait(stream_handle& stream, event_handle& event) override {
    const lock held(mutex_);
    if (!waits_.strikes()) {
      machine_.wait(end_of(stream), state_of(event).point);
    }
  }

  void synchronize(stream_handle& stream) override { synchronize(end_of(stream)); }
  void synchronize(event_handle& event) override { synchronize(state_of(event).point); }

  [[nodiscard]] bool settled(event_handle& event) override {
    const lock held(mutex_);
    return state_of(event).point.order.seen_by_host();
  }

  [[nodiscard]] bool finished(event_handle& event) override {
    const lock held(mutex_);
    sim_event& state = state_of(event);
    if (state.point.order.seen_by_host()) {
      return true;
    }
    if (machine_.inside_task() || ++state.polls < finishing_poll) {
      return false;
    }
    machine_.poll(state.point);
    return true;
  }

  void synchronize_polled() override {
    const lock held(mutex_);
    machine_.finish_polled();
  }

  [[nodiscard]] double elapsed(event_handle& start, event_handle& stop) override {
    const lock held(mutex_);
    const stream_point& from = timed_point(state_of(start));
    const stream_point& to = timed_point(state_of(stop));
    if (from.stream != to.stream) {
      refuse("elapsed", "the events were recorded on different streams; record both on one");
    }
    return to.time.since(from.time);
  }

  void copy(stream_handle& stream, const copy_request& request, const origin& from) override {
    enqueue(stream, make_operation(request, from));
  }

  [[nodiscard]] bool can_run(const task& work) const noexcept override {
    return static_cast<bool>(work.entries.host);
  }

  void submit(stream_handle& stream, task work) override {
    enqueue(stream, make_operation(std::move(work)));
  }

  void throw_pending() override {
    const lock held(mutex_);
    machine_.pending().throw_oldest();
  }

  void begin_teardown() noexcept override {
    const lock held(mutex_);
    machine_.begin_teardown();
  }

  void inject(const sim::faults& faults) override {
    const lock held(mutex_);
    validate(faults);
    allocations_.arm(faults.fail_allocation);
    submits_.arm(faults.fail_submit);
    waits_.arm(faults.drop_wait);
  }

  [[nodiscard]] sim::call_counts counts() const override {
    const lock held(mutex_);
    return {
        .allocations = allocations_.calls(), .submits = submits_.calls(), .waits = waits_.calls()};
  }

  void write_trace(std::ostream& out) const override {
    const lock held(mutex_);
    write_chrome_trace(out, machine_.clock().trace());
  }

 private:
  // The exception may unwind past the host buffers of pending copies, so those must run first.
  template <std::invocable Call>
  std::invoke_result_t<Call> settling_on_failure(const Call& call) {
    try {
      return call();
    } catch (...) {
      machine_.run_pending();
      throw;
    }
  }

  void check_place(std::string_view call, std::size_t place) const {
    if (place >= places_.size()) {
      refuse(call, "there is no place ", place, "; the group has ", places_.size());
    }
  }

  void check_runs(std::size_t bytes, std::span<const granule_run> runs, const origin& from) const {
    std::size_t unbacked = bytes;
    for (const granule_run& run : runs) {
      check_place(from.label, run.place);
      if (run.bytes % granularity_ != 0) {
        refuse(from.label, "a run of ", run.bytes, " bytes is not whole granules of ",
               granularity_);
      }
      unbacked -= std::min(unbacked, run.bytes);
    }
    if (unbacked != 0) {
      refuse(from.label, "the runs leave the last ", unbacked, " bytes without a place");
    }
  }

  [[nodiscard]] int device_of(stream_handle& stream) const noexcept {
    return places_[end_of(stream).stream->place].device;
  }

  [[nodiscard]] static const stream_point& timed_point(const sim_event& event) {
    if (event.timing == event_timing::off || !event.point.stream) {
      refuse("elapsed", "an event has no time; make it with timing on, and record it");
    }
    if (!event.point.order.seen_by_host()) {
      refuse("elapsed", "an event may not have finished; synchronize with it first");
    }
    return event.point;
  }

  void count_allocation(std::size_t bytes, const origin& from) {
    if (bytes == 0) {
      refuse(from.label, "the size is 0 bytes; an empty range needs no memory");
    }
    if (allocations_.strikes()) {
      fail(error_code::out_of_memory, from.label, "the allocation of ", bytes,
           " bytes failed, as sim::faults::fail_allocation asked");
    }
  }

  void enqueue(stream_handle& stream, operation next) {
    const lock held(mutex_);
    settling_on_failure([&] {
      if (submits_.strikes()) {
        fail(error_code::backend_failure, next.label,
             "it could not be enqueued, as sim::faults::fail_submit asked");
      }
      machine_.enqueue(end_of(stream), std::move(next));
    });
  }

  void synchronize(const stream_point& point) {
    const lock held(mutex_);
    machine_.finish(point);
    settling_on_failure([this] { machine_.pending().throw_oldest_of_a_task(); });
  }

  std::vector<place> places_;
  std::size_t granularity_;
  mutable std::recursive_mutex mutex_;
  fault_counter allocations_;
  fault_counter submits_;
  fault_counter waits_;
  machine machine_;  // Last: the work that its destructor finishes may call this backend.
};

}  // namespace
}  // namespace simulated

std::unique_ptr<backend> make_sim_backend(const sim::options& options) {
  return make_sim_backend(options, std::cerr);
}

std::unique_ptr<backend> make_sim_backend(const sim::options& options, std::ostream& log) {
  simulated::validate(options);
  return std::make_unique<simulated::sim_backend>(options, log);
}

}  // namespace sharded::detail
