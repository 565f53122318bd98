#include <sharded/places/history.hpp>
#include <sharded/places/lane.hpp>

#include <ranges>
#include <unordered_set>

namespace sharded::detail {
namespace {

/// So few readers are not worth tidying.
constexpr std::size_t slack = 8;

}  // namespace

void history::order(lane& later, access_mode mode) const {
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

void history::forget_uses() noexcept {
  writes_.clear();
  reads_.clear();
  reads_kept_ = 0;
}

void history::note(const std::shared_ptr<lane>& by, std::uint64_t tick, access_mode mode) {
  std::vector<use>& uses = mode == access_mode::read ? reads_ : writes_;
  if (!uses.empty() && uses.back().by == by) {
    uses.back().tick = tick;
    return;
  }
  uses.push_back({.by = by, .tick = tick});
  if (reads_.size() > (2 * reads_kept_) + slack) {
    forget_finished_readers();
  }
}

void history::forget_finished_readers() {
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

void history::claim(const std::shared_ptr<lane>& by) {
  order(*by, access_mode::write);
  forget_uses();
  note(by, by->tick(), access_mode::write);
  by->seal();
}

}  // namespace sharded::detail
