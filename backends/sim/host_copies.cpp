#include "sim/host_copies.hpp"

#include <sharded/detail/core/checks.hpp>

#include "sim/report.hpp"

#include <algorithm>
#include <cstring>
#include <exception>
#include <utility>

namespace sharded::detail::simulated {

void host_copies::copy::check() const {
  const bool is_download = mode == access_mode::write;
  if (is_download) {
    allow_access(host);
  }
  const std::optional<interval> changed =
      is_download ? unpoisoned_part(poison, host) : changed_part(host, {buffer.get(), host.size()});
  if (changed) {
    throw report::host_write(mode, *by, *changed, interval_of(host));
  }
  if (is_download) {
    forbid_access(host);
  }
}

template <class Test>
std::vector<host_copies::copy> host_copies::take(interval bytes, const Test& test) {
  std::vector<copy> taken;
  auto next = in_flight_.lower_bound(bytes.begin - std::min(bytes.begin, longest_));
  while (next != in_flight_.end() && next->first < bytes.end) {
    if (interval_of(next->second.host).end > bytes.begin && test(next->second)) {
      taken.push_back(std::move(in_flight_.extract(next++).mapped()));
    } else {
      ++next;
    }
  }
  longest_ = in_flight_.empty() ? 0 : longest_;
  std::ranges::sort(taken, {}, [](const copy& each) { return each.by->serial; });
  return taken;
}

void host_copies::check(interval bytes) {
  std::exception_ptr hazard;
  const auto is_changed = [&hazard](const copy& each) {
    if (hazard) {
      return false;
    }
    hazard = quietly([&each] { each.check(); });
    return hazard != nullptr;
  };
  if (const std::vector<copy> changed = take(bytes, is_changed); hazard) {
    // The other shards of its call have most likely been changed too.
    const auto of_that_call = [&changed](const copy& each) {
      return each.enqueued_by.same_as(changed.front().enqueued_by);
    };
    for (const copy& each : take(everywhere, of_that_call)) {
      allow_access(each.host);
    }
    std::rethrow_exception(hazard);
  }
}

void host_copies::make_way(interval bytes, access_mode mode) {
  const auto is_in_the_way = [mode](const copy& each) {
    return mode != access_mode::read || each.mode != access_mode::read;
  };
  for (const copy& each : take(bytes, is_in_the_way)) {
    end(each);
  }
}

void host_copies::enqueue(const copy_request& request, const step_ptr& by,
                          scheduler::position& end) {
  const bool is_download = request.kind == copy_kind::place_to_host;
  // The source of an upload is only ever read.
  // NOLINTNEXTLINE(*-const-cast)
  void* const first = is_download ? request.to : const_cast<void*>(request.from);
  copy next{
      .by = by,
      .enqueued_by = caller::at(by->where),
      .mode = is_download ? access_mode::write : access_mode::read,
      .host = {static_cast<std::byte*>(first), request.bytes},
      .poison = request.left_in_flight >= alignof(double) ? poison_kind::double_nan
                                                          : poison_kind::float_nan,
      .buffer = std::make_unique_for_overwrite<std::byte[]>(request.bytes),  // NOLINT(*-c-arrays)
      .done = {}};
  bool is_relayed = false;
  if (is_download) {
    make_way(interval_of(next.host), access_mode::write);
    fill_with(next.poison, next.host);
    forbid_access(next.host);
  } else {
    // An upload that is repeated on its stream stands for the earlier ones.
    const std::vector<copy> earlier = take(interval_of(next.host), [&next](const copy& each) {
      return each.mode == access_mode::read && each.by->stream == next.by->stream &&
             each.host.data() == next.host.data() && each.host.size() == next.host.size();
    });
    if (earlier.empty()) {
      allow_access(next.host);
      std::memcpy(next.buffer.get(), next.host.data(), request.bytes);
      is_relayed = relay_into(next);
    } else {
      next.buffer = earlier.front().buffer;
    }
  }
  scheduler_->push(end, [request, is_download, buffer = next.buffer](const host_launch&) {
    std::memcpy(is_download ? buffer.get() : request.to, is_download ? request.from : buffer.get(),
                request.bytes);
  });
  if (is_relayed) {
    return;  // The downloads go on watching that memory.
  }
  next.done = end;
  keep(std::move(next));
}

bool host_copies::relay_into(const copy& upload) {
  const interval source = interval_of(upload.host);
  const std::vector<copy> downloads =
      take(source, [](const copy& each) { return each.mode == access_mode::write; });
  for (const copy& download : downloads) {
    const interval target = interval_of(download.host);
    const address first = std::max(source.begin, target.begin);
    scheduler_->run_until(download.done);
    std::memcpy(upload.buffer.get() + (first - source.begin),
                download.buffer.get() + (first - target.begin),
                std::min(source.end, target.end) - first);
    forbid_access(download.host);
    keep(download);
  }
  return !downloads.empty();
}

void host_copies::keep(copy next) {
  longest_ = std::max(longest_, next.host.size());
  const address first = address_of(next.host.data());
  in_flight_.emplace(first, std::move(next));
}

void host_copies::end(const copy& finished) {
  try {
    // An exception on its way out may already have destroyed a source, and nothing needs it.
    if (finished.mode == access_mode::write || std::uncaught_exceptions() == 0) {
      finished.check();
    }
  } catch (const sim::hazard_error&) {
    failures_->keep_current(finished.enqueued_by);
  }
  if (finished.mode == access_mode::write) {
    scheduler_->run_until(finished.done);
    allow_access(finished.host);
    std::memcpy(finished.host.data(), finished.buffer.get(), finished.host.size());
  }
}

void host_copies::end_finished() {
  for (const copy& each : take(everywhere, [](const copy& it) { return it.by->seen_by_host(); })) {
    end(each);
  }
}

void host_copies::end_all(interval bytes) {
  for (const copy& each : take(bytes, [](const copy& /*any*/) { return true; })) {
    end(each);
  }
}

step_ptr host_copies::abandon() noexcept {
  step_ptr oldest;
  for (const auto& [first, each] : std::exchange(in_flight_, {})) {
    if (each.mode == access_mode::write) {
      allow_access(each.host);
    }
    oldest = oldest && oldest->serial < each.by->serial ? oldest : each.by;
  }
  return oldest;
}

std::vector<interval> host_copies::poisoned() const {
  std::vector<interval> all;
  for (const auto& [first, each] : in_flight_) {
    if (each.mode == access_mode::write) {
      all.push_back(interval_of(each.host));
    }
  }
  return all;
}

}  // namespace sharded::detail::simulated
