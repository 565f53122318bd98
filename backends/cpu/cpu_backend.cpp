#include "cpu/cpu_backend.hpp"

#include <sharded/detail/core/checks.hpp>

#include "cpu/memory_block.hpp"
#include "cpu/team.hpp"
#include "host/captures.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <utility>

// Work runs in the order of the calls, which satisfies every wait. So a stream is only a place and
// the state of a capture, an event is a time, and a graph is a list.
namespace sharded::detail {
namespace cpu {
namespace {

// Recursive, because a batch's steps are enqueued inside `enqueue_together`.
using lock = std::scoped_lock<std::recursive_mutex>;

struct cpu_stream final : stream_handle {
  explicit cpu_stream(std::size_t place) : captured{.identity = {.place = place, .name = {}}} {}
  [[nodiscard]] std::optional<native_stream> native() const noexcept override { return {}; }

  host::capture_stream captured;
  std::uint64_t batch = 0;  ///< The last that used it,
  std::size_t turns = 0;    ///< and how many times.
};

struct cpu_event final : event_handle {
  explicit cpu_event(event_timing its_timing) : timing(its_timing) {}

  event_timing timing;
  std::optional<std::chrono::steady_clock::time_point> time;
  host::capture_point captured;
};

/// A job of a batch. Those with the same turn are on different streams.
struct queued_job {
  std::uint64_t batch;
  std::size_t turn;
  job work;
};

/// Appends jobs, in the order of their batches, to a list of waves.
class wave_list {
 public:
  void add(queued_job next) {
    if (std::exchange(batch_, next.batch) != next.batch) {
      first_of_batch_ = waves_.size();
    }
    waves_.resize(std::max(waves_.size(), first_of_batch_ + next.turn + 1));
    waves_[first_of_batch_ + next.turn].push_back(std::move(next.work));
  }

  void run(const team& threads) const {
    for (const wave& next : waves_) {
      threads.run(next);
    }
  }

 private:
  std::vector<wave> waves_;
  std::uint64_t batch_ = 0;
  std::size_t first_of_batch_ = 0;
};

struct cpu_graph final : graph_handle {
  wave_list waves;
  std::vector<std::shared_ptr<void>> allocations;
  std::vector<std::shared_ptr<const void>> tokens;
};

host::capture_stream& captured(stream_handle& stream) noexcept {
  return static_cast<cpu_stream&>(stream).captured;
}

cpu_event& state_of(event_handle& event) noexcept {
  return static_cast<cpu_event&>(event);
}

class cpu_backend final : public backend, public capture_backend {
 public:
  cpu_backend(const cpu_options& options, std::size_t bytes_per_thread)
      : threads_(options, bytes_per_thread) {}
  cpu_backend(const cpu_backend&) = delete;
  cpu_backend& operator=(const cpu_backend&) = delete;
  ~cpu_backend() override { captures_.abandon(); }

  [[nodiscard]] backend_kind kind() const noexcept override { return backend_kind::cpu; }
  [[nodiscard]] std::span<const place> places() const noexcept override {
    return threads_.places();
  }
  [[nodiscard]] capture_backend& graphs() noexcept override { return *this; }

  [[nodiscard]] std::unique_ptr<handle> activate(std::size_t /*place*/) override {
    return std::make_unique<handle>();
  }

  [[nodiscard]] void* allocate(stream_handle& stream, std::size_t bytes, std::size_t alignment,
                               const origin& from) override {
    const lock held(mutex_);
    const host::capture_stream& on = captured(stream);
    const granule_run all{.place = on.identity.place, .bytes = bytes};
    if (!on.capturing()) {
      captures_.check_unsafe_call(from.label);
      return keep(make_block(bytes, alignment, {&all, 1}, from));
    }
    const std::shared_ptr<memory_block> made = make_block(bytes, alignment, {&all, 1}, from);
    on.program(from.label).allocations.push_back(made);
    std::erase_if(of_graphs_, [](const auto& entry) { return entry.second.expired(); });
    of_graphs_[made->data()] = made;
    enqueue(stream, from.label, [this, made](const host_launch&) { keep(made); });
    return made->data();
  }

  void free(stream_handle& stream, void* memory, const origin& from) noexcept override {
    const lock held(mutex_);
    try {
      if (!captured(stream).capturing()) {
        captures_.check_unsafe_call(from.label);
        release(memory, from);
      } else if (const auto of = of_graphs_.find(memory);
                 of != of_graphs_.end() && !of->second.expired()) {
        enqueue(stream, from.label,
                [this, memory, from](const host_launch&) { release(memory, from); });
      } else {
        fail_in_backend(capture_error_kind::not_of_graph, from.label);
      }
    } catch (...) {
      pending_.push_back(std::current_exception());
    }
  }

  [[nodiscard]] std::unique_ptr<host_block> allocate_on_host(std::size_t bytes,
                                                             const origin& from) override {
    const lock held(mutex_);
    captures_.check_unsafe_call(from.label);
    return std::make_unique<memory_block>(bytes, 256, from);
  }

  [[nodiscard]] std::size_t granularity() override {
    return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  }

  [[nodiscard]] void* map(std::size_t bytes, std::span<const granule_run> runs,
                          const origin& from) override {
    const lock held(mutex_);
    return keep(make_block(bytes, granularity(), runs, from));
  }

  void unmap(void* memory, const origin& /*from*/) noexcept override {
    const lock held(mutex_);
    live_.erase(memory);
  }

  [[nodiscard]] std::unique_ptr<stream_handle> make_stream(std::size_t place,
                                                           std::string_view /*name*/) override {
    return std::make_unique<cpu_stream>(place);
  }

  [[nodiscard]] std::unique_ptr<stream_handle> borrow_stream(
      native_stream /*stream*/, std::optional<std::size_t> /*place*/) override {
    fail(error_code::unsupported, "borrow_stream",
         "a CPU group cannot use a CUDA stream; make a stream from the group instead");
  }

  [[nodiscard]] std::unique_ptr<event_handle> make_event(stream_handle& /*stream*/,
                                                         event_timing timing) override {
    return std::make_unique<cpu_event>(timing);
  }

  void record(event_handle& event, stream_handle& stream) override {
    const lock held(mutex_);
    cpu_event& state = state_of(event);
    state.captured =
        captured(stream).capturing() ? captured(stream).record() : host::capture_point();
    if (state.timing == event_timing::on) {
      state.time = std::chrono::steady_clock::now();
    }
  }

  void wait(stream_handle& stream, event_handle& event) override {
    const lock held(mutex_);
    if (captured(stream).capturing() || state_of(event).captured.of) {
      captured(stream).wait(state_of(event).captured);
    }
  }

  void synchronize(stream_handle& stream) override {
    const lock held(mutex_);
    check_outside_capture(captured(stream).point, capture_error_kind::forbidden_call, "sync");
    captures_.check_unsafe_call("sync");
  }

  void synchronize(event_handle& event) override { ask(event, "sync"); }

  [[nodiscard]] bool finished(event_handle& event) override {
    ask(event, "event");
    return true;
  }

  [[nodiscard]] double elapsed(event_handle& start, event_handle& stop) override {
    const lock held(mutex_);
    const auto& from = state_of(start).time;
    const auto& to = state_of(stop).time;
    if (!from || !to) {
      refuse("elapsed", "an event has no timestamp; create it with timing enabled, and record it");
    }
    return std::chrono::duration<double>(*to - *from).count();
  }

  void copy(stream_handle& stream, const copy_request& request, const origin& from) override {
    const auto copy_share = [request](const host_launch& launch) {
      if (const index_range own = launch.share(request.bytes, 256); own.size() != 0) {
        std::memcpy(static_cast<std::byte*>(request.to) + own.first,
                    static_cast<const std::byte*>(request.from) + own.first, own.size());
      }
    };
    enqueue(stream, from.label, copy_share, {.bytes = 2 * request.bytes});
  }

  [[nodiscard]] bool can_run(const task& work) const noexcept override {
    return static_cast<bool>(work.entries.host);
  }

  void submit(stream_handle& stream, task work) override {
    enqueue(stream, work.label, std::move(work.entries.host), work.entries.grid);
  }

  void enqueue_together(const std::function<void()>& enqueue_all) override {
    wave_list batch;  // It outlasts the lock, since what a task captured may free memory.
    const lock held(mutex_);
    ++batches_;
    open_batch_ = &batch;
    const std::exception_ptr failure = quietly(enqueue_all);
    open_batch_ = nullptr;
    batch.run(threads_);
    if (failure) {
      std::rethrow_exception(failure);
    }
  }

  void throw_pending() override {
    const lock held(mutex_);
    if (!pending_.empty()) {
      const std::exception_ptr oldest = pending_.front();
      pending_.pop_front();
      std::rethrow_exception(oldest);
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
    host::graph_program program = captures_.end(captured(stream));
    auto made = std::make_unique<cpu_graph>();
    for (host::graph_program::node& next : program.nodes) {
      if (auto* const call = std::any_cast<queued_job>(&next.call)) {
        made->waves.add(std::move(*call));
      }
    }
    made->allocations = std::move(program.allocations);
    made->tokens = std::move(program.tokens);
    return made;
  }

  void launch(stream_handle& stream, graph_handle& graph, const origin& from) override {
    const lock held(mutex_);
    check_outside_capture(captured(stream).point, capture_error_kind::forbidden_call, from.label);
    const auto& recorded = static_cast<const cpu_graph&>(graph);
    for (const std::shared_ptr<void>& made : recorded.allocations) {
      if (live_.contains(static_cast<const memory_block*>(made.get())->data())) {
        fail_in_backend(capture_error_kind::not_rearmed, from.label);
      }
    }
    recorded.waves.run(threads_);
  }

 private:
  [[nodiscard]] std::shared_ptr<memory_block> make_block(std::size_t bytes, std::size_t alignment,
                                                         std::span<const granule_run> runs,
                                                         const origin& from) const {
    auto made = std::make_shared<memory_block>(bytes, alignment, from);
    made->touch(threads_, runs);
    return made;
  }

  void* keep(const std::shared_ptr<memory_block>& block) {
    live_.emplace(block->data(), block);
    return block->data();
  }

  void release(void* memory, const origin& from) {
    if (memory != nullptr && live_.erase(memory) == 0) {
      refuse(from.label, "the pointer ", memory,
             " is not a live allocation of this group; free what was allocated, and only once");
    }
  }

  void enqueue(stream_handle& stream, std::string_view call,
               std::function<void(const host_launch&)> entry, host_grid grid = {}) {
    const lock held(mutex_);
    auto& on = static_cast<cpu_stream&>(stream);
    batches_ += open_batch_ == nullptr ? 1 : 0;
    on.turns = std::exchange(on.batch, batches_) == batches_ ? on.turns + 1 : 1;
    queued_job next{
        .batch = batches_,
        .turn = on.turns - 1,
        .work = {.place = on.captured.identity.place, .entry = std::move(entry), .grid = grid}};
    if (on.captured.capturing()) {
      on.captured.add_node(call, std::move(next));
    } else if (open_batch_ != nullptr) {
      open_batch_->add(std::move(next));
    } else {
      threads_.run({&next.work, 1});
    }
  }

  void ask(event_handle& event, std::string_view call) {
    const lock held(mutex_);
    check_outside_capture(state_of(event).captured, capture_error_kind::captured_event, call);
    captures_.check_unsafe_call(call);
  }

  team threads_;
  std::recursive_mutex mutex_;
  std::map<const void*, std::shared_ptr<memory_block>> live_;
  std::map<const void*, std::weak_ptr<memory_block>> of_graphs_;
  std::deque<std::exception_ptr> pending_;
  host::captures captures_;
  std::uint64_t batches_ = 0;
  wave_list* open_batch_ = nullptr;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<backend> make_cpu_backend(const cpu_options& options,
                                          std::size_t bytes_per_thread) {
  return std::make_unique<cpu::cpu_backend>(options, bytes_per_thread);
}

}  // namespace sharded::detail
