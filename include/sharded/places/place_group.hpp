#pragma once

#include <sharded/detail/core/internals.hpp>
#include <sharded/detail/runtime/lib_state.hpp>
#include <sharded/places/cpu_options.hpp>
#include <sharded/places/place.hpp>
#include <sharded/places/simulator.hpp>
#include <sharded/places/stream.hpp>

#include <cstddef>
#include <functional>
#include <iosfwd>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace sharded {

/// The number of colors. A color is the index of a stream in a place's pool.
inline constexpr std::size_t max_stream_colors = 64;

/// The places that a program spreads its data over, and the backend that runs them. A place is a
/// GPU, part of a GPU, some CPU cores or a simulated device. Most calls take a group first.
///
/// Containers and streams keep what they need of the group, so they may outlive it. A group that
/// was moved from refuses every call. The functions that make GPU groups throw
/// `error_code::no_device` where the build or the machine has no GPU.
class place_group {
 public:
  /// The locality domains of the current GPU, or `simulated(2)` where there is no driver or no
  /// device. A GPU that is present but unusable throws. The environment can override it:
  /// `SHARDED_BACKEND` is auto, sim, cpu or cuda; `SHARDED_PLACES` is a count of places, which on a
  /// GPU are green contexts; `SHARDED_SEED` is the simulator's schedule.
  [[nodiscard]] static place_group automatic();

  /// A place for each locality domain of these devices, or of every device. A device with one
  /// domain, as all have before CUDA 13.4, is one whole-device place.
  [[nodiscard]] static place_group by_locality_domains(
      const std::vector<int>& devices = {}, peer_atomics atomics = peer_atomics::required);
  /// `count` disjoint parts of the current device, which cover as many of its SMs as can be.
  [[nodiscard]] static place_group by_green_contexts(std::size_t count);
  [[nodiscard]] static place_group by_green_contexts(std::size_t count, int device);
  /// A place for each of these devices, or for every device, with peer access among them.
  [[nodiscard]] static place_group by_devices(const std::vector<int>& devices = {},
                                              peer_atomics atomics = peer_atomics::required);
  /// Exactly these places, in this order.
  [[nodiscard]] static place_group by_places(const std::vector<place_spec>& places,
                                             peer_atomics atomics = peer_atomics::required);

  /// A CPU group over the cores that the calling thread may use, with one place per NUMA node. Its
  /// calls have finished when they return, and their results are bitwise equal to a GPU's.
  [[nodiscard]] static place_group cpu();
  /// A CPU group with the cores divided into `places` equal parts.
  [[nodiscard]] static place_group cpu(std::size_t places);
  /// A CPU group with the given places, threads and vector instructions.
  [[nodiscard]] static place_group cpu(const cpu_options& options);

  /// A group of simulated places, which needs no GPU and reports missing stream waits and memory
  /// bugs as `sim::hazard_error`.
  [[nodiscard]] static place_group simulated(std::size_t places);
  /// A simulated group with the given machine, schedule, checks and faults.
  [[nodiscard]] static place_group simulated(const sim::options& options);

  /// The number of GPUs that this build can use here. Zero without CUDA, a driver or a device.
  [[nodiscard]] static std::size_t device_count();

  place_group(place_group&& other) noexcept;
  place_group& operator=(place_group&& other) noexcept;
  /// Blocks only if there is `lib_state`, which running work may be using.
  ~place_group();

  /// Whether it runs on CUDA, the CPU or the simulator.
  [[nodiscard]] backend_kind backend() const;
  /// The number of places.
  [[nodiscard]] std::size_t size() const;
  /// All the places, in order.
  [[nodiscard]] std::span<const sharded::place> places() const;
  /// Describes one place.
  [[nodiscard]] const sharded::place& place(std::size_t index) const;
  /// What the group has allocated in one place.
  [[nodiscard]] sharded::memory_usage memory_usage(std::size_t place) const;
  /// The most bytes that the group has held in one place at any time.
  [[nodiscard]] std::size_t peak_bytes(std::size_t place) const;

  /// One of the place's pooled streams, made on first use. `color` is its index in the pool: work
  /// of different colors can overlap. Containers use color 0 by default. Thread-safe.
  [[nodiscard]] sharded::stream stream(std::size_t place, std::size_t color = 0) const;
  /// A new stream of the caller's own, outside the pool. Reports and traces show its name, or a
  /// number if it has none.
  [[nodiscard]] sharded::stream make_stream(std::size_t place, std::string_view name = {}) const;
  /// Borrows a `cudaStream_t` of the place's device. It must outlive the containers put on it.
  /// Work on it uses the place's memory, and whichever SMs the stream itself has.
  [[nodiscard]] sharded::stream borrow_stream(std::size_t place, native_stream foreign) const;

  /// Later work on every pooled stream runs after what is now on `source`. Does not block.
  void fork_from(const any_stream& source) const;
  /// Later work on `target` runs after what is now on every pooled stream. Does not block.
  void join_into(const any_stream& target) const;

  /// Blocks until all work enqueued through this group has finished.
  void sync() const;
  /// Blocks until one pooled stream has finished.
  void sync_stream(std::size_t place, std::size_t color = 0) const;
  /// Calls `sync`, and then throws the oldest deferred error, such as a hazard found in a
  /// destructor, or bad offsets in a segmented reduction that did not block.
  void check() const;

  /// Lets long calls be cancelled. The calling thread runs `poll` between a call's steps, with no
  /// lock held, and what that throws ends the call as any failure does. It must be quick. Set it
  /// while no other thread uses the group; an empty function removes it.
  void set_cancellation_poll(std::function<void()> poll) const;

  /// This group's one `State` for the place, made by `factory()` on first use and destroyed with
  /// the group. The factory may use the group. If it throws, the next call tries again.
  /// Thread-safe.
  template <class State, detail::state_factory<State> Factory>
  [[nodiscard]] State& lib_state(std::size_t place, Factory factory) const {
    return cache_for(place).get<State>(place, 0, factory);
  }

  template <std::default_initializable State>
  [[nodiscard]] State& lib_state(std::size_t place) const {
    return lib_state<State>(place, [] { return State(); });
  }

 private:
  friend struct detail::internals;
  explicit place_group(std::shared_ptr<detail::group_state> state);

  [[nodiscard]] detail::group_state& state() const;
  [[nodiscard]] detail::lib_state_cache& cache_for(std::size_t place) const;

  std::shared_ptr<detail::group_state> state_;
  std::unique_ptr<detail::lib_state_cache> cache_;
};

namespace detail {
class handle;
}  // namespace detail

/// Makes a place's device and context current on this thread, for a library that takes them from
/// the thread, and restores the caller's when it ends. Scopes nest. It does nothing
/// without a GPU.
class [[nodiscard]] place_scope {
 public:
  place_scope(const place_group& group, std::size_t place);
  place_scope(const place_scope&) = delete;
  place_scope& operator=(const place_scope&) = delete;
  ~place_scope();

 private:
  std::shared_ptr<detail::group_state> group_;
  std::unique_ptr<detail::handle> active_;
};

}  // namespace sharded

// Controls of a simulated group. Each throws `error_code::unsupported` for any other.
namespace sharded::sim {

/// Replaces the group's faults. They count from the next call.
void inject(const place_group& group, const faults& chosen);

/// Counts the allocations, submissions and waits since the group was made.
[[nodiscard]] call_counts counts(const place_group& group);

/// Writes the modelled timeline in Chrome trace format, one track per stream. The group must have
/// been made with `tracing::on`.
void write_trace(const place_group& group, std::ostream& out);

}  // namespace sharded::sim

namespace sharded::detail {

void run_schedules(std::size_t count, sim::options machine,
                   const std::function<bool(const place_group&)>& test);

}  // namespace sharded::detail

namespace sharded::sim {

/// Calls `test(group)` on `count` new simulated groups with consecutive seeds, and `check`s each.
/// The first seed is `SHARDED_SEED` if that is set, and else the machine's. `level` replaces the
/// machine's checks.
///
/// The test fails by throwing, or by returning false. This then prints the seed to standard error,
/// and throws.
template <std::invocable<const place_group&> Test>
void for_each_schedule(std::size_t count, Test test, options machine = {},
                       checks level = checks::thorough) {
  machine.hazard_checks = level;
  detail::run_schedules(count, std::move(machine), [&test](const place_group& group) {
    if constexpr (std::is_void_v<std::invoke_result_t<Test&, const place_group&>>) {
      test(group);
      return true;
    } else {
      static_assert(std::same_as<std::invoke_result_t<Test&, const place_group&>, bool>,
                    "the test must return nothing, or whether it passed as a bool");
      return test(group);
    }
  });
}

}  // namespace sharded::sim
