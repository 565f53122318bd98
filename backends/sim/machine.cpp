#include "sim/machine.hpp"

#include <sharded/detail/core/checks.hpp>

#include "sim/confinement.hpp"

#include <algorithm>
#include <iterator>
#include <ostream>

namespace sharded::detail::simulated {

machine::machine(const sim::options& options, std::ostream& log)
    : log_(&log),
      checking_(options.hazard_checks != sim::checks::off),
      thorough_(options.hazard_checks == sim::checks::thorough),
      heap_(options),
      checker_(heap_),
      timeline_(options),
      scheduler_(options.seed, failures_),
      host_copies_(scheduler_, failures_) {}

machine::~machine() {
  begin_teardown();
  try {
    run_pending();
    failures_.print(*log_);
    if (checking_) {
      report::print_leaks(*log_, heap_.live_blocks(point_of_view::program));
    }
  } catch (...) {
    return;  // The log is broken or memory has run out, so there is no way left to say so.
  }
}

stream_point machine::make_stream(std::size_t place, std::string_view name) {
  const stream_info made{
      .id = ++streams_,
      .place = place,
      .name = name.empty() ? concat("user stream ", ++unnamed_streams_) : std::string(name)};
  return {.stream = std::make_shared<stream_info>(made), .queued = scheduler::make_queue()};
}

step_ptr machine::make_step(const stream_point* end, std::string label,
                            std::source_location where) {
  auto made = std::make_shared<step>();
  made->stream = end != nullptr ? end->stream : nullptr;
  made->serial = ++steps_;
  made->label = std::move(label);
  made->where = where;
  return made;
}

void machine::enqueue(stream_point& end, operation next) {
  if (scheduler_.has_dropped() && !unwinding()) {
    refuse(next.label,
           "an exception destroyed the simulated group, and its pending work was dropped; keep the "
           "group alive as long as its containers");
  }
  const step_ptr what = make_step(&end, std::move(next.label), next.where);
  if (checking_) {
    admit(what, next, end.order);
  }
  end.order.advance(*what);
  end.time = timeline_.run(what, next.load, end.time);
  if (checking_ && next.left_in_flight) {
    const copy_request& copy = *next.left_in_flight;
    const address first = address_of(copy.kind == copy_kind::place_to_host ? copy.to : copy.from);
    if (heap_.find(first) == nullptr) {
      if (checker_.overlaps_adopted({first, first + copy.bytes})) {
        scheduler_.run_until(scheduler::position(end.queued));  // Tasks may use that memory.
      }
      host_copies_.enqueue(copy, what, end.queued);
      return;
    }
  }
  const caller by = caller::at(next.where);
  scheduler_.push(
      end.queued,
      thorough_ && next.is_users ? confined(what, std::move(next)) : std::move(next.work), by);
}

void machine::admit(const step_ptr& what, const operation& next, const vector_clock& now) {
  const std::span<const declared_access> accesses = next.accesses;
  const auto for_each_range = [&](const auto& visit) {
    for (const auto& [access, space] : accesses) {
      if (!host_copies_.empty() && access.bytes != 0 && access.count != 0) {
        const byte_runs runs = byte_runs::of(access);
        visit(interval{.begin = runs.first, .end = runs.end()}, access.mode);
      }
    }
  };
  try {
    for_each_range([this](interval bytes, access_mode /*mode*/) { host_copies_.check(bytes); });
    checker_.admit(what, accesses, now);
  } catch (const sim::hazard_error& hazard) {
    failures_.throw_now(hazard);
  }
  watches_.note(what, accesses);
  if (!next.left_in_flight) {
    for_each_range(
        [this](interval bytes, access_mode mode) { host_copies_.make_way(bytes, mode); });
  }
}

host_entry machine::confined(const step_ptr& what, operation launch) {
  return [this, what, launch = std::move(launch)](const host_launch& at) {
    std::vector<report::region> memory;
    for (const block* live : heap_.live_blocks(point_of_view::tasks)) {
      memory.push_back(report::region::of(*live));
    }
    std::ranges::copy(checker_.adopted(), std::back_inserter(memory));
    const confinement guard(memory, launch.accesses, host_copies_.poisoned());
    launch.work(at);
    guard.check(*what);
  };
}

void machine::end_test() {
  if (const step_ptr unfinished = host_copies_.abandon()) {
    failures_.throw_now(report::never_waited_for(*unfinished));
  }
}

void machine::host_access(interval bytes, access_mode mode, const origin& from) {
  if (!checking_ || scheduler_.inside_task()) {
    return;
  }
  try {
    checker_.check_host(*make_step(nullptr, std::string(from.label), from.where), bytes, mode);
  } catch (const sim::hazard_error& hazard) {
    failures_.throw_now(hazard);
  }
}

stream_point machine::record(stream_point& end) {
  if (end.order.is_long()) {
    end.order.take_snapshot({end.stream, ++steps_});
  }
  stream_point point = end;
  point.time = std::max(end.time, timeline_.host_now());
  return point;
}

void machine::wait(stream_point& end, const stream_point& awaited) {
  end.order.join(awaited.order);
  end.time = std::max(end.time, awaited.time);
  scheduler_.push_wait(end.queued, awaited.queued);
}

void machine::fork(const stream_point& start, stream_point& member) {
  const stream_info& last = *member.stream;
  member.stream = std::make_shared<stream_info>(
      stream_info{.id = last.id, .place = last.place, .name = last.name});
  member.order = {};
  wait(member, start);
}

void machine::join(stream_point& end, std::span<const stream_point> members) {
  const moment joined{end.stream, ++steps_};
  end.order.advance(joined);
  for (const stream_point& member : members) {
    member.stream->joined = joined;
    end.time = std::max(end.time, member.time);
    scheduler_.push_wait(end.queued, member.queued);
  }
}

// The point is a copy because the work that runs here may add to its stream, or destroy it.
void machine::finish(stream_point point) {
  if (scheduler_.inside_task()) {
    refuse("sync", "it was called from inside a task; a kernel cannot wait for a stream");
  }
  scheduler_.run_until(point.queued);
  point.order.show_to_host();
  timeline_.host_waits_until(point.time);
  host_copies_.end_finished();
}

void machine::poll(const stream_point& point) {
  polled_.add(point.order);
  polled_until_ = std::max(polled_until_, point.time);
  // A copy, because the work that runs here may destroy the point.
  scheduler_.run_until(scheduler::position(point.queued));
}

void machine::finish_polled() {
  polled_.show_to_host();
  timeline_.host_waits_until(polled_until_);
  host_copies_.end_finished();
}

void machine::run_pending(interval bytes) noexcept {
  try {
    scheduler_.run_all();
    host_copies_.end_all(bytes);
  } catch (...) {
    failures_.keep_current();
  }
}

void machine::begin_teardown() noexcept {
  if (unwinding()) {
    scheduler_.drop_pending();
    host_copies_.abandon();
  }
}

void* machine::allocate(stream_point* end, std::size_t bytes, std::size_t alignment,
                        std::span<const granule_run> charges, const origin& from) {
  const step_ptr by = make_step(end, std::string(from.label), from.where);
  const block* made = heap_.allocate(bytes, alignment, charges, by);
  if (made == nullptr && !scheduler_.inside_task()) {
    scheduler_.run_all();
    heap_.empty_quarantine();
    made = heap_.allocate(bytes, alignment, charges, by);
  }
  if (made == nullptr) {
    fail(error_code::out_of_memory, from.label, "the host has no room for ", bytes,
         " bytes of simulated memory; use a smaller problem");
  }
  if (end != nullptr) {
    end->order.advance(*by);
  }
  watches_.forget(made->bytes());
  return made->memory.data();
}

std::shared_ptr<block> machine::reserve(std::size_t alignment, const granule_run& charge,
                                        const origin& from) {
  block* const made =
      heap_.find(address_of(allocate(nullptr, charge.bytes, alignment, {&charge, 1}, from)));
  made->made_by = block_origin::live_graph;
  made->mark_freed(made->allocated);
  made->memory.retire();
  heap_.release(*made);
  return {made, [this](block* ended) { heap_.orphan(*ended); }};
}

void machine::allocate_reserved(stream_point& end, block& reserved, const origin& from) {
  const step_ptr by = make_step(&end, std::string(from.label), from.where);
  if (checking_ && !end.order.follows(*reserved.freed)) {
    failures_.throw_now(report::reuse_before_free(*by, reserved));
  }
  heap_.revive(reserved, by);
  end.order.advance(*by);
  scheduler_.push(end.queued, [&reserved](const host_launch&) { reserved.memory.renew(); });
}

bool machine::is_of_a_graph(const void* memory) noexcept {
  const block* const owner = heap_.find(address_of(memory));
  return owner != nullptr && owner->made_by != block_origin::pool;
}

void machine::free(stream_point* end, void* memory, const origin& from) noexcept {
  try {
    if (end == nullptr && retired_.contains(address_of(memory))) {
      unmap_retired(address_of(memory), from);
    } else if (memory != nullptr) {
      release(end, address_of(memory), from);
    }
  } catch (...) {
    failures_.keep_current();
  }
}

void machine::retire(void* memory, std::span<const stream_point> last_uses, const origin& from) {
  const address pointer = address_of(memory);
  const step_ptr by = make_step(nullptr, std::string(from.label), from.where);
  retirement pending{.range = heap_.find(pointer), .last_uses = {}, .passed_check = false};
  vector_clock after;
  for (const stream_point& use : last_uses) {
    after.join(use.order);
    pending.last_uses.push_back(use.queued);
  }
  pending.passed_check = passes_check(*by, pointer, after);
  if (can_free(*by, pointer, pending.range)) {
    pending.range->mark_freed(by);
    retired_.emplace(pointer, std::move(pending));
  }
}

void machine::unmap_retired(address pointer, const origin& from) {
  const retirement& pending = retired_.at(pointer);
  if (!std::ranges::all_of(pending.last_uses, scheduler::reached)) {
    refuse(from.label,
           "a retired range may still be in use; unmap it once its events have finished");
  }
  heap_.release(*pending.range);
  if (pending.passed_check) {
    pending.range->memory.retire();
  }
  retired_.erase(pointer);
  trim_quarantine();
}

bool machine::passes_check(const step& free, address pointer, const vector_clock& now) {
  try {
    if (checking_) {
      checker::check_free(free, pointer, heap_.find(pointer), now);
    }
    return true;
  } catch (const sim::hazard_error&) {
    if (!failures_.unwinding_from_hazard()) {
      failures_.keep_current();
    }
    return false;
  }
}

void machine::release(stream_point* end, address pointer, const origin& from) {
  const step_ptr by = make_step(end, std::string(from.label), from.where);
  const vector_clock host;
  const bool passed_check = passes_check(*by, pointer, end != nullptr ? end->order : host);
  block* const owner = heap_.find(pointer);
  if (!can_free(*by, pointer, owner)) {
    return;
  }
  owner->mark_freed(by);
  heap_.release(*owner);
  // Memory whose free was reported is left as it is, since work may yet use it.
  if (end != nullptr) {
    end->order.advance(*by);
    if (passed_check) {
      scheduler_.push(end->queued, [owner](const host_launch&) { owner->memory.retire(); });
    }
  } else if (passed_check) {
    owner->memory.retire();
  }
  trim_quarantine();
}

void machine::trim_quarantine() {
  if (heap_.quarantine_is_full() && !scheduler_.inside_task()) {
    scheduler_.run_all();
    heap_.halve_quarantine();
  }
}

step_ptr machine::adopt(interval bytes, const origin& from) {
  step_ptr by = make_step(nullptr, std::string(from.label), from.where);
  if (checking_ && bytes.begin != bytes.end) {
    checker_.adopt(bytes, by);
  }
  return by;
}

void machine::end_adoption(interval bytes, const step& adoption) noexcept {
  run_pending(bytes);  // The owner may now free the memory.
  checker_.end_adoption(bytes, adoption);
  if (heap_.find(bytes.begin) == nullptr) {
    watches_.forget(bytes);
  }
}

std::shared_ptr<const watched_bytes> machine::watch(std::vector<interval> original,
                                                    std::function<bool()> is_replaced,
                                                    const origin& from) {
  return watches_.add({.ranges = std::move(original),
                       .is_replaced = std::move(is_replaced),
                       .copied = make_step(nullptr, std::string(from.label), from.where)});
}

void machine::check_unchanged(const watched_bytes& original, const origin& use) {
  if (original.overwritten || (checking_ && original.is_replaced())) {
    const step_ptr by = make_step(nullptr, std::string(use.label), use.where);
    run_pending();  // The exception may unwind past the host buffers of pending copies.
    failures_.throw_now(report::stale_replica(*by, *original.copied, original.overwritten.get()));
  }
}

}  // namespace sharded::detail::simulated
