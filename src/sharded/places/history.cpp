#include <sharded/places/lane.hpp>
#include <sharded/places/segment.hpp>

#include <functional>
#include <ranges>
#include <unordered_set>

namespace sharded::detail {
namespace {

/// So few readers are not worth tidying.
constexpr std::size_t slack = 8;

}  // namespace

void segment::order(lane& later, access_mode mode) const {
  for (const use& earlier : writes_) {
    later.follow(earlier.by, earlier.tick);
  }
  if (mode != access_mode::read) {
    // Latest first, so that one wait covers a lane's earlier reads.
    for (const use& earlier : std::views::reverse(reads_)) {
      later.follow(earlier.by, earlier.tick);
    }
  }
}

void segment::forget_uses() noexcept {
  writes_.clear();
  reads_.clear();
  reads_kept_ = 0;
}

void segment::note(const std::shared_ptr<lane>& by, std::uint64_t tick, access_mode mode) {
  std::vector<use>& uses = mode == access_mode::read ? reads_ : writes_;
  uses.push_back({.by = by, .tick = tick});
  if (reads_.size() > (2 * reads_kept_) + slack) {
    forget_finished_readers();
  }
}

void segment::forget_finished_readers() {
  std::unordered_set<const lane*> seen;
  std::vector<use> kept;
  // A lane's latest read stands for its earlier ones.
  for (const use& read : std::views::reverse(reads_)) {
    if (!seen.insert(read.by.get()).second) {
      continue;
    }
    if (seen.size() > slack) {
      read.by->poll();
    }
    if (!read.by->has_finished(read.tick)) {
      kept.push_back(read);
    }
  }
  reads_.assign(kept.rbegin(), kept.rend());
  reads_kept_ = reads_.size();
}

void segment::claim_for_home() {
  order(home_lane(), access_mode::write);
  forget_uses();
  note(stream_access::lane(home_), home_lane().tick(), access_mode::write);
}

bool overlap(const region& a, const region& b) noexcept {
  const std::less<> before;
  return a.bytes != 0 && b.bytes != 0 && before(a.data, b.data + b.bytes) &&
         before(b.data, a.data + a.bytes);
}

}  // namespace sharded::detail
