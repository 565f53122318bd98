#include "sim/watches.hpp"

#include <algorithm>
#include <utility>

namespace sharded::detail::simulated {
namespace {

bool writes_into(const memory_access& access, const watched_bytes& original) {
  return access.mode != access_mode::read && access.bytes != 0 && access.count != 0 &&
         std::ranges::any_of(original.ranges, [&access](interval range) {
           return first_overlap(byte_runs::of(access), byte_runs::of(range)).has_value();
         });
}

}  // namespace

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
