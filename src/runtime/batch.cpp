#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/batch.hpp>
#include <sharded/places/launch.hpp>

#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"
#include "runtime/stream_state.hpp"

#include <algorithm>
#include <utility>

namespace sharded::detail {

step::step(const stream& on, const origin& from)
    : state_(internals::state(on)),
      checked_(internals::group(on).backend().checker() != nullptr),
      task_{.label = std::string(from.label), .where = from.where} {
  constexpr std::size_t usual_count = 4;
  task_.accesses.reserve(checked_ ? usual_count : 0);
}

step& step::uses(const region& memory, access_mode mode) {
  if (memory.bytes != 0) {
    declares({.mode = mode, .first = memory.data, .bytes = memory.bytes});
  }
  return orders(memory, mode);
}

step& step::orders(const region& memory, access_mode mode) {
  if (memory.bytes != 0 && memory.owner != nullptr) {
    dependencies_.push_back({.owner = memory.owner, .container = memory.container, .mode = mode});
  }
  return *this;
}

step& step::uses(std::span<const region> memory, access_mode mode) {
  for (const region& part : memory) {
    uses(part, mode);
  }
  return *this;
}

step& step::uses_range(std::span<const region> parts, access_mode mode) {
  const std::size_t first = task_.accesses.size();
  uses(parts, mode);
  for (; task_.accesses.size() > first + 1; task_.accesses.pop_back()) {
    task_.accesses[first].bytes += task_.accesses.back().bytes;
  }
  return *this;
}

step& step::reads_with_siblings(std::span<const region> parts) {
  if (parts.size() <= max_direct_waits) {
    return uses_range(parts, access_mode::read);
  }
  shared_read_ = parts;
  const std::byte* const end = parts.back().data + parts.back().bytes;
  return declares(
      {.first = parts.front().data, .bytes = static_cast<std::size_t>(end - parts.front().data)});
}

step& step::declares(const memory_access& access) {
  if (checked_) {
    task_.accesses.push_back(access);
  }
  return *this;
}

step& step::costs(const workload& load) noexcept {
  task_.load = load;
  return *this;
}

step& step::keeps(std::shared_ptr<const void> used) {
  kept_.push_back(std::move(used));
  return *this;
}

step& step::runs(task_entries entries) noexcept {
  task_.entries = std::move(entries);
  return *this;
}

step& step::of_user() noexcept {
  task_.is_users = true;
  return *this;
}

step& step::named(std::string_view label) {
  task_.label = label;
  return *this;
}

wanted_entries batch::wants() const noexcept {
  return group_->backend().kind() == backend_kind::cuda ? wanted_entries::device
                                                        : wanted_entries::both;
}

step& batch::add(const stream& on, task_entries entries) {
  steps_.reserve(group_->size());
  return steps_.emplace_back(on, from_).runs(std::move(entries));
}

void batch::copy(const stream& on, copy_kind kind, const region& to, const region& from) {
  if (from.bytes != 0) {
    add(on).reads(from).writes(to.part(0, from.bytes)).copy_ =
        copy_request{.kind = kind, .to = to.data, .from = from.data, .bytes = from.bytes};
  }
}

void batch::leave_copies_in_flight(std::size_t element_alignment) noexcept {
  for (step& next : steps_) {
    if (next.copy_) {
      next.copy_->left_in_flight = element_alignment;
    }
  }
}

void batch::run(blocking mode) {
  std::vector<step> steps = std::exchange(steps_, {});
  group_->poll_for_cancellation();
  for (const step& next : steps) {
    if (!next.copy_ && !group_->backend().can_run(next.task_)) {
      fail(error_code::no_device_code, next.task_.label, "the call at ", from_.where.file_name(),
           ':', from_.where.line(),
           " was built by a host compiler and has no GPU code; compile that file with nvcc");
    }
  }
  const eager_scope scope(*group_, from_.label, mode);
  std::exception_ptr failure;
  {
    const sequencer order(*group_, from_.label, streams_of(steps));
    failure = quietly([&] { enqueue(order, steps); });
  }
  if (mode == blocking::yes) {
    // Also after a failure: the steps that were enqueued may be using the caller's host memory.
    for (auto next = steps.begin(); next != steps.end(); ++next) {
      if (std::ranges::find(steps.begin(), next, next->state_, &step::state_) == next) {
        const std::exception_ptr late = quietly([&] { next->state_->synchronize(); });
        failure = failure ? failure : late;
      }
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

call_streams batch::streams_of(std::span<const step> steps) {
  call_streams streams;
  streams.used.reserve(steps.size());
  for (const step& next : steps) {
    add_once(streams.used, next.state_);
    for (const step::dependency& used : next.dependencies_) {
      add_once(streams.used, used.owner->home_state());
    }
    if (next.copy_ && next.copy_->kind != copy_kind::place_to_place) {
      streams.can_capture = capturable::no;
    }
  }
  for (const region& part : shared_read_of(steps)) {
    streams.used.push_back(part.owner->home_state());  // Too many to look for repeats.
  }
  return streams;
}

std::span<const region> batch::shared_read_of(std::span<const step> steps) noexcept {
  const auto found =
      std::ranges::find_if(steps, [](const step& next) { return !next.shared_read_.empty(); });
  return found != steps.end() ? found->shared_read_ : std::span<const region>();
}

void batch::enqueue(const sequencer& order, std::span<step> steps) {
  std::vector<history*> shared;
  for (const region& part : shared_read_of(steps)) {
    order.names(part.container);
    shared.push_back(&order.uses(*part.owner, access_mode::read));
  }
  history writes_of_shared = history::writes_of(shared);
  for (step& next : steps) {
    if (!next.shared_read_.empty()) {
      writes_of_shared.order(order.on(next.state_), access_mode::read);
    }
    for (const auto& [owner, container, mode] : next.dependencies_) {
      order.names(container);
      order.uses(*owner, mode).order(order.on(next.state_), mode);
    }
    if (order.capture() != nullptr) {
      for (std::shared_ptr<const void>& used : next.kept_) {
        order.capture()->keep(std::move(used));
      }
    }
  }
  std::size_t submitted = 0;
  const auto submit_all = [&] {
    for (; submitted < steps.size(); ++submitted) {
      step& next = steps[submitted];
      if (next.copy_) {
        group_->backend().copy(next.state_->handle(), *next.copy_, from_);
      } else {
        group_->backend().submit(next.state_->handle(), std::move(next.task_));
      }
    }
  };
  const std::exception_ptr failure =
      quietly([&] { group_->backend().enqueue_together(std::cref(submit_all)); });
  note_uses(order, steps.first(submitted), shared);
  if (failure) {
    std::rethrow_exception(failure);
  }
}

void batch::note_uses(const sequencer& order, std::span<const step> submitted,
                      std::span<history* const> shared) {
  // Forgetting comes first, or one step's write would erase the note of its sibling.
  for (const step& done : submitted) {
    for (const auto& [owner, container, mode] : done.dependencies_) {
      if (mode != access_mode::read) {
        order.uses(*owner, mode).forget_uses();
      }
    }
  }
  history* const shared_reads = shared.empty() ? nullptr : &history::shared_reads_of(shared);
  for (const step& done : submitted) {
    const std::shared_ptr<stream_state>& on = order.on(done.state_);
    const std::uint64_t tick = on->tick();
    if (shared_reads != nullptr && !done.shared_read_.empty()) {
      shared_reads->note(on, tick, access_mode::read);
    }
    for (const auto& [owner, container, mode] : done.dependencies_) {
      order.uses(*owner, mode).note(on, tick, mode);
    }
    on->seal();
  }
}

void check_streams(group_state& group, std::string_view call, std::span<const region> memory) {
  call_streams streams;
  for (const region& part : memory) {
    if (part.owner != nullptr) {
      add_once(streams.used, part.owner->home_state());
    }
  }
  const sequencer order(group, call, streams);
}

void check_reach(const stream& on, const region& memory, const origin& from) {
  group_state& group = internals::group(on);
  const auto lock = group.lock();
  if (memory.bytes != 0 && group.captures().current() == nullptr &&
      internals::state(on)->capture().idle()) {
    group.backend().check_reach({memory.data, memory.bytes}, on.place(), from);
  }
}

void launch_task(located<stream> on, std::string_view label, task_entries entries,
                 std::initializer_list<memory_access> accesses) {
  batch work(internals::group(*on), {.label = "launch", .where = on.where()});
  if (!entries.only_launches) {
    internals::state(*on)->lend();
  }
  step& task = work.add(*on, std::move(entries)).named(label).of_user();
  for (const memory_access& access : accesses) {
    task.declares(access);
  }
  work.run(blocking::no);
}

}  // namespace sharded::detail
