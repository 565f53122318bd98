#include "sim/checker.hpp"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

namespace sharded::detail::simulated {
namespace {

bool is_empty(const memory_access& access) noexcept {
  return access.bytes == 0 || access.count == 0;
}

void check_inside(report::action use, interval bytes, const block& owner) {
  if (owner.freed) {
    throw report::use_after_free(use, bytes, owner);
  }
  if (bytes.end > owner.bytes().end) {
    throw report::out_of_bounds(use, bytes, report::region::of(owner));
  }
}

void check_in_block(const step& what, access_mode mode, const byte_runs& runs, const block& owner,
                    const vector_clock& now) {
  const report::action use{report::verb(mode), &what};
  check_inside(use, {.begin = runs.first, .end = runs.end()}, owner);
  // A race comes first: the wait that mends it also orders the use after the allocation.
  if (const std::optional<conflict> with = owner.accesses.find_conflict(runs, mode, now)) {
    throw report::race(mode, what, *with, report::region::of(owner));
  }
  if (!now.follows(*owner.allocated)) {
    throw report::use_before_allocation(use, owner);
  }
  if (mode != access_mode::write) {
    if (const std::optional<address> missing = owner.written.first_missing(runs)) {
      throw report::uninitialized_read(use, *missing, owner);
    }
  }
}

bool writes_into(const memory_access& access, const watched_bytes& original) {
  return access.mode != access_mode::read && !is_empty(access) &&
         std::ranges::any_of(original.ranges, [&access](interval range) {
           return first_overlap(byte_runs::of(access), byte_runs::of(range)).has_value();
         });
}

}  // namespace

void checker::admit(const step_ptr& what, std::span<const declared_access> accesses,
                    const vector_clock& now) {
  std::vector<std::pair<const memory_access*, block*>> checked;
  checked.reserve(accesses.size());
  for (const declared_access& declared : accesses) {
    if (!is_empty(declared.access)) {
      checked.emplace_back(&declared.access, check(*what, declared, now));
    }
  }
  for (const auto& [access, owner] : checked) {
    const byte_runs runs = byte_runs::of(*access);
    (owner != nullptr ? owner->accesses : outside_).add(runs, access->mode, what);
    if (owner != nullptr && access->mode == access_mode::write) {
      owner->written.add(runs);
    }
  }
}

block* checker::check(const step& what, const declared_access& declared,
                      const vector_clock& now) const {
  const access_mode mode = declared.access.mode;
  const byte_runs runs = byte_runs::of(declared.access);
  if (block* const owner = heap_->find(runs.first)) {
    check_in_block(what, mode, runs, *owner, now);
    return owner;
  }
  const interval hull{.begin = runs.first, .end = runs.end()};
  const report::region in =
      declared.within == memory_space::places
          ? adopted_region({report::verb(mode), &what}, hull)
          : report::region{.kind = report::memory_kind::host, .bytes = hull, .made = nullptr};
  if (const std::optional<conflict> with = outside_.find_conflict(runs, mode, now)) {
    throw report::race(mode, what, *with, in);
  }
  return nullptr;
}

report::region checker::adopted_region(report::action use, interval bytes) const {
  const auto region_of = [](const auto& entry) {
    return report::region{.kind = report::memory_kind::adopted,
                          .bytes = {.begin = entry.first, .end = entry.second.end},
                          .made = entry.second.by.get()};
  };
  std::optional<report::region> too_short;
  for (auto next = adoptions_.upper_bound(bytes.begin); next != adoptions_.begin();) {
    const report::region in = region_of(*--next);
    if (in.bytes.end >= bytes.end) {
      return in;
    }
    if (in.bytes.end > bytes.begin) {
      too_short = in;
    }
  }
  if (too_short) {
    throw report::out_of_bounds(use, bytes, *too_short);
  }
  if (const block* const ahead = heap_->find_start(bytes)) {
    throw report::out_of_bounds(use, bytes, report::region::of(*ahead));
  }
  if (const auto ahead = adoptions_.upper_bound(bytes.begin);
      ahead != adoptions_.end() && ahead->first < bytes.end) {
    throw report::out_of_bounds(use, bytes, region_of(*ahead));
  }
  throw report::unknown_memory(use, bytes.end - bytes.begin);
}

bool can_free(const step& free, address pointer, const block* owner) noexcept {
  return owner != nullptr && !owner->freed && pointer == owner->bytes().begin &&
         (free.stream == nullptr) == (owner->allocated->stream == nullptr);
}

void checker::check_free(const step& free, address pointer, const block* owner,
                         const vector_clock& now) {
  if (owner != nullptr && owner->freed) {
    throw report::double_free(free, *owner);
  }
  if (owner == nullptr || !can_free(free, pointer, owner)) {
    throw report::invalid_free(free, pointer, owner);
  }
  if (const std::optional<conflict> with =
          owner->accesses.find_conflict(byte_runs::of(owner->bytes()), access_mode::write, now)) {
    throw report::free_during_use(free, *with, *owner);
  }
  if (!now.follows(*owner->allocated)) {
    throw report::use_before_allocation({"free", &free}, *owner);
  }
}

void checker::check_host(const step& what, interval bytes, access_mode mode) {
  if (const std::optional<conflict> with = outside_.find_conflict(byte_runs::of(bytes), mode, {})) {
    throw report::race(mode, what, *with, adopted_region({report::verb(mode), &what}, bytes));
  }
  if (mode != access_mode::read) {
    for (auto& [first, rest] :
         std::ranges::subrange(adoptions_.begin(), adoptions_.lower_bound(bytes.end))) {
      if (rest.end > bytes.begin) {
        rest.host_writers.insert(std::this_thread::get_id());
      }
    }
  }
}

std::vector<report::region> checker::adopted() const {
  std::vector<report::region> all;
  all.reserve(adoptions_.size());
  for (const auto& [first, rest] : adoptions_) {
    if (rest.host_writers.size() == rest.host_writers.count(std::this_thread::get_id())) {
      all.push_back({report::memory_kind::adopted, {first, rest.end}, rest.by.get()});
    }
  }
  std::ranges::sort(all, {}, [](const report::region& each) { return each.made->serial; });
  return all;
}

bool checker::overlaps_adopted(interval bytes) const noexcept {
  return std::any_of(adoptions_.begin(), adoptions_.lower_bound(bytes.end),
                     [bytes](const auto& entry) { return entry.second.end > bytes.begin; });
}

void checker::adopt(interval bytes, const step_ptr& by) {
  if (block* const owner = heap_->find(bytes.begin)) {
    check_inside({"adopt", by.get()}, bytes, *owner);
    owner->written.add(byte_runs::of(bytes));
  } else {
    adoptions_.emplace(bytes.begin, adoption{.end = bytes.end, .by = by});
  }
}

void checker::end_adoption(interval bytes, const step& by) noexcept {
  const auto [first, last] = adoptions_.equal_range(bytes.begin);
  const auto own =
      std::find_if(first, last, [&by](const auto& entry) { return entry.second.by.get() == &by; });
  if (own != last) {
    adoptions_.erase(own);
  }
}

std::shared_ptr<const watched_bytes> watches::add(watched_bytes original) {
  auto added = std::make_shared<watched_bytes>(std::move(original));
  live_.push_back(added);
  return added;
}

void watches::note(const step_ptr& by, std::span<const declared_access> accesses) {
  for (const std::weak_ptr<watched_bytes>& entry : live_) {
    const std::shared_ptr<watched_bytes> original = entry.lock();
    if (original && std::ranges::any_of(accesses, [&original](const declared_access& declared) {
          return writes_into(declared.access, *original);
        })) {
      original->overwritten = by;
      original->ranges.clear();
    }
  }
  std::erase_if(live_, [](const std::weak_ptr<watched_bytes>& entry) { return entry.expired(); });
}

void watches::relocate(interval bytes, address to) {
  for (const std::weak_ptr<watched_bytes>& entry : live_) {
    if (const std::shared_ptr<watched_bytes> original = entry.lock()) {
      std::vector<interval> ranges;
      for (const interval range : original->ranges) {
        const address first = std::clamp(bytes.begin, range.begin, range.end);
        const address last = std::clamp(bytes.end, range.begin, range.end);
        ranges.push_back({range.begin, first});
        ranges.push_back({to + (first - bytes.begin), to + (last - bytes.begin)});
        ranges.push_back({last, range.end});
      }
      std::erase_if(ranges, [](interval range) { return range.begin == range.end; });
      original->ranges = std::move(ranges);
    }
  }
}

void watches::forget(interval bytes) noexcept {
  for (const std::weak_ptr<watched_bytes>& entry : live_) {
    if (const std::shared_ptr<watched_bytes> original = entry.lock()) {
      std::erase_if(original->ranges, [bytes](interval range) {
        return range.begin < bytes.end && bytes.begin < range.end;
      });
    }
  }
}

}  // namespace sharded::detail::simulated
