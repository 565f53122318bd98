#include "sim/sim_backend.hpp"

#include <sharded/detail/core/checks.hpp>

#include "sim/arguments.hpp"
#include "sim/clocks.hpp"
#include "sim/graph.hpp"
#include "sim/handles.hpp"
#include "sim/machine.hpp"

#include <algorithm>
#include <bit>
#include <concepts>
#include <iostream>
#include <mutex>

namespace sharded::detail {
namespace simulated {
namespace {

// An event in flight finishes at this poll. Were that up to the schedule, so would memory use be.
constexpr std::size_t finishing_poll = 4;

// Adds the lock, the argument checks and the injected faults to a machine, and turns a call on a
// capturing stream into a node that makes it later.
class sim_backend final : public backend, public capture_backend, public checking_backend {
 public:
  sim_backend(const sim::options& options, std::ostream& log)
      : places_(make_places(options)), granularity_(options.granularity), machine_(options, log) {
    inject(options.faults);
  }
  sim_backend(const sim_backend&) = delete;
  sim_backend& operator=(const sim_backend&) = delete;
  ~sim_backend() override { captures_.abandon(); }

  [[nodiscard]] backend_kind kind() const noexcept override { return backend_kind::sim; }
  [[nodiscard]] std::span<const place> places() const noexcept override { return places_; }
  [[nodiscard]] std::size_t granularity() override { return granularity_; }
  [[nodiscard]] capture_backend& graphs() noexcept override { return *this; }
  [[nodiscard]] checking_backend* checker() noexcept override { return this; }

  [[nodiscard]] std::unique_ptr<handle> activate(std::size_t place) override {
    check_place("activate", place, places_.size());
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
      if (captured(stream).capturing()) {
        return add_allocation(captured(stream), alignment, charge, from);
      }
      captures_.check_unsafe_call(from.label);
      return machine_.allocate(&end_of(stream), bytes, alignment, {&charge, 1}, from);
    });
  }

  void free(stream_handle& stream, void* memory, const origin& from) noexcept override {
    const lock held(mutex_);
    try {
      if (!captured(stream).capturing()) {
        captures_.check_unsafe_call(from.label);
        machine_.free(&end_of(stream), memory, from);
      } else if (machine_.is_of_a_graph(memory)) {
        captured(stream).add_node(from.label, replay([this, memory, from](stream_point& on) {
                                    machine_.free(&on, memory, from);
                                  }));
      } else {
        fail_in_backend(capture_error_kind::not_of_graph, from.label);
      }
    } catch (...) {
      machine_.pending().keep_current();
    }
  }

  [[nodiscard]] std::unique_ptr<host_block> allocate_on_host(std::size_t bytes,
                                                             const origin& from) override {
    const lock held(mutex_);
    return settling_on_failure([&] {
      count_allocation(bytes, from);
      captures_.check_unsafe_call(from.label);
      auto made = std::make_unique<sim_host_block>(mutex_, machine_, bytes);
      if (made->data() == nullptr) {
        fail(error_code::out_of_memory, from.label, "the host has no room for ", bytes, " bytes");
      }
      return made;
    });
  }

  [[nodiscard]] void* map(std::size_t bytes, std::span<const granule_run> runs,
                          const origin& from) override {
    constexpr std::size_t alignment = 4096;
    const lock held(mutex_);
    check_runs(bytes, runs, granularity_, places_.size(), from);
    return settling_on_failure([&] {
      count_allocation(bytes, from);
      return machine_.allocate(nullptr, bytes, alignment, runs, from);
    });
  }

  void unmap(void* memory, const origin& from) noexcept override {
    const lock held(mutex_);
    machine_.free(nullptr, memory, from);
  }

  [[nodiscard]] std::unique_ptr<stream_handle> make_stream(std::size_t place,
                                                           std::string_view name) override {
    const lock held(mutex_);
    check_place("make_stream", place, places_.size());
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
    if (captured(stream).capturing()) {
      state.captured = captured(stream).record();
      return;
    }
    state.captured = {};
    state.point = machine_.record(end_of(stream));
    state.polls = 0;
  }

  void wait(stream_handle& stream, event_handle& event) override {
    const lock held(mutex_);
    if (waits_.strikes()) {
      return;
    }
    if (captured(stream).capturing() || state_of(event).captured.of) {
      captured(stream).wait(state_of(event).captured);
    } else {
      machine_.wait(end_of(stream), state_of(event).point);
    }
  }

  void synchronize(stream_handle& stream) override {
    const lock held(mutex_);
    check_outside_capture(captured(stream).point, capture_error_kind::forbidden_call, "sync");
    captures_.check_unsafe_call("sync");
    finish(end_of(stream));
  }

  void synchronize(event_handle& event) override {
    const lock held(mutex_);
    finish(asked_by_host(event, "sync").point);
  }

  [[nodiscard]] bool finished(event_handle& event) override {
    const lock held(mutex_);
    sim_event& state = asked_by_host(event, "event");
    if (state.point.order.seen_by_host()) {
      return true;
    }
    if (machine_.inside_task() || ++state.polls < finishing_poll) {
      return false;
    }
    machine_.poll(state.point);
    return true;
  }

  [[nodiscard]] double elapsed(event_handle& start, event_handle& stop) override {
    const lock held(mutex_);
    return time_between(state_of(start), state_of(stop));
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
    if (!machine_.pending().empty()) {
      machine_.run_pending();
      machine_.pending().throw_oldest();
    }
  }

  // capture_backend

  [[nodiscard]] std::unique_ptr<stream_handle> make_blocking_stream(std::size_t place) override {
    std::unique_ptr<stream_handle> made = make_stream(place, {});
    captured(*made).blocking = true;
    return made;
  }

  [[nodiscard]] capture_state capture_of(stream_handle& stream) override {
    const lock held(mutex_);
    return captured(stream).state();
  }

  [[nodiscard]] bool probe_legacy_stream() override {
    const lock held(mutex_);
    return captures_.on_a_blocking_stream();
  }

  void begin_capture(stream_handle& stream, capture_mode mode) override {
    const lock held(mutex_);
    captures_.begin(captured(stream), mode);
  }

  void attach(stream_handle& stream, std::shared_ptr<const void> token) override {
    const lock held(mutex_);
    captured(stream).program("capture").tokens.push_back(std::move(token));
  }

  [[nodiscard]] std::unique_ptr<graph_handle> end_capture(stream_handle& stream) override {
    const lock held(mutex_);
    return std::make_unique<sim_graph>(
        mutex_, executable_graph(machine_, captures_.end(captured(stream))), lingering_);
  }

  void launch(stream_handle& stream, graph_handle& graph, const origin& from) override {
    const lock held(mutex_);
    check_outside_capture(captured(stream).point, capture_error_kind::forbidden_call, from.label);
    settling_on_failure([&] {
      count_submit(from.label);
      static_cast<sim_graph&>(graph).get().launch(end_of(stream), from);
    });
  }

  // checking_backend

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
      machine_.pending().keep_current();
    }
  }

  [[nodiscard]] std::unique_ptr<handle> adopt(std::span<const std::byte> memory,
                                              const origin& from) override {
    const lock held(mutex_);
    const address first = address_of(memory.data());
    if (first == 0 && !memory.empty()) {
      refuse(from.label, "the pointer to ", memory.size(), " bytes is null; pass allocated memory");
    }
    const interval bytes{.begin = first, .end = first + memory.size()};
    return settling_on_failure(
        [&] { return std::make_unique<sim_adoption>(mutex_, machine_, bytes, from); });
  }

  void host_access(std::span<const std::byte> memory, access_mode mode,
                   const origin& from) override {
    const lock held(mutex_);
    settling_on_failure([&] { machine_.host_access(interval_of(memory), mode, from); });
  }

  [[nodiscard]] std::unique_ptr<copy_watch> watch(stream_handle& stream) override {
    return std::make_unique<sim_watch>(mutex_, machine_, static_cast<sim_stream&>(stream));
  }

  void relocate(std::span<const std::byte> bytes, const std::byte* to) override {
    const lock held(mutex_);
    machine_.relocate(interval_of(bytes), address_of(to));
  }

  [[nodiscard]] bool settled(event_handle& event) override {
    const lock held(mutex_);
    return asked_by_host(event, "event").point.order.seen_by_host();
  }

  void synchronize_polled() override {
    const lock held(mutex_);
    machine_.finish_polled();
  }

  void end_test() override {
    const lock held(mutex_);
    machine_.end_test();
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

  [[nodiscard]] int device_of(stream_handle& stream) const noexcept {
    return places_[end_of(stream).stream->place].device;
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

  void count_submit(std::string_view call) {
    if (submits_.strikes()) {
      fail(error_code::backend_failure, call,
           "it could not be enqueued, as sim::faults::fail_submit asked");
    }
  }

  void* add_allocation(capture_stream& stream, std::size_t alignment, const granule_run& charge,
                       const origin& from) {
    auto& allocations = stream.program(from.label).allocations;
    block& made = *static_cast<block*>(
        allocations.emplace_back(machine_.reserve(alignment, charge, from)).get());
    stream.add_node(from.label, replay([this, &made, from](stream_point& on) {
                      machine_.allocate_reserved(on, made, from);
                    }));
    return made.memory.data();
  }

  void enqueue(stream_handle& stream, operation next) {
    const lock held(mutex_);
    settling_on_failure([&] {
      count_submit(next.label);
      if (captured(stream).capturing()) {
        captured(stream).add_node(
            next.label, replay([this, next](stream_point& on) { machine_.enqueue(on, next); }));
      } else {
        machine_.enqueue(end_of(stream), std::move(next));
      }
    });
  }

  sim_event& asked_by_host(event_handle& event, std::string_view call) {
    check_outside_capture(state_of(event).captured, capture_error_kind::captured_event, call);
    captures_.check_unsafe_call(call);
    return state_of(event);
  }

  void finish(const stream_point& point) {
    machine_.finish(point);
    std::erase_if(lingering_, [](const auto& entry) { return entry.last_launch.seen_by_host(); });
    if (machine_.pending().has_one_of_a_task()) {
      // The rest of that call may throw too, and the exception may unwind past host buffers.
      machine_.run_pending();
      machine_.pending().throw_oldest_of_a_task();
    }
  }

  std::vector<place> places_;
  std::size_t granularity_;
  mutable std::recursive_mutex mutex_;
  fault_counter allocations_;
  fault_counter submits_;
  fault_counter waits_;
  host::captures captures_;
  std::vector<lingering_tokens> lingering_;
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
