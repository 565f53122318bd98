#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/segment.hpp>

#include "runtime/stream_state.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

namespace sharded::detail {
namespace {

/// So few readers are not worth tidying.
constexpr std::size_t slack = 8;

}  // namespace

void history::order(const std::shared_ptr<stream_state>& later, access_mode mode) {
  follow_all(later, writes_);
  if (mode != access_mode::read) {
    follow_all(later, reads_);
    if (shared_reads_) {
      follow_all(later, shared_reads_->reads_);
    }
  }
}

void history::follow_all(const std::shared_ptr<stream_state>& later, std::vector<use>& uses) {
  std::size_t waits = 0;
  // Latest first, so that one wait covers a stream's earlier uses.
  for (const use& earlier : std::views::reverse(uses)) {
    waits += later->follow(earlier.by, earlier.tick) ? 1U : 0U;
  }
  if (waits > max_direct_waits && later->can_stand_in()) {
    uses.assign({{.by = later, .tick = later->tick()}});
  } else if (uses.size() > max_direct_waits) {
    std::erase_if(uses, [](const use& earlier) { return earlier.by->has_finished(earlier.tick); });
  }
}

history history::writes_of(std::span<history* const> parts) {
  history all;
  for (const history* part : parts) {
    all.writes_.insert(all.writes_.end(), part->writes_.begin(), part->writes_.end());
  }
  return all;
}

history& history::shared_reads_of(std::span<history* const> parts) {
  const auto differ = [](const history* a, const history* b) {
    return a->shared_reads_ != b->shared_reads_;
  };
  if (!parts.front()->shared_reads_ || std::ranges::adjacent_find(parts, differ) != parts.end()) {
    const auto merged = std::make_shared<history>();
    std::unordered_set<const history*> seen;
    for (const history* part : parts) {
      if (const history* const old = part->shared_reads_.get();
          old != nullptr && seen.insert(old).second) {
        merged->reads_.insert(merged->reads_.end(), old->reads_.begin(), old->reads_.end());
      }
    }
    for (history* part : parts) {
      part->shared_reads_ = merged;
    }
  }
  return *parts.front()->shared_reads_;
}

void history::forget_uses() noexcept {
  writes_.clear();
  reads_.clear();
  reads_kept_ = 0;
  shared_reads_.reset();
}

void history::note(const std::shared_ptr<stream_state>& by, std::uint64_t tick, access_mode mode) {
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
  std::unordered_map<const stream_state*, std::uint64_t> seen;
  std::vector<use> kept;
  // A stream's latest read stands for its earlier ones.
  for (const use& read : std::views::reverse(reads_)) {
    if (const auto [later, is_new] = seen.emplace(read.by.get(), read.tick);
        !is_new && later->second >= read.tick) {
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

void history::claim(const std::shared_ptr<stream_state>& by) {
  order(by, access_mode::write);
  forget_uses();
  note(by, by->tick(), access_mode::write);
  by->seal();
}

struct fate {
  identity::role kind = identity::role::owner;
  /// Zero while it exists. Another thread may end it while a graph asks.
  std::atomic<std::uint64_t> ended_at = 0;
  ending how = ending::destroyed;  ///< Set before `ended_at`.
  std::uint64_t shape = 0;
  std::string_view reshaped_by;
};

namespace {

/// Each is later than the last.
std::uint64_t next_moment() noexcept {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

}  // namespace

ending assignment_watch::assigned() const noexcept {
  std::uint64_t slices_gone_at = 0;
  for (const std::shared_ptr<const fate>& link : line_) {
    const std::uint64_t ended_at = link->ended_at;
    if (ended_at == 0) {
      break;
    }
    const bool excused = link->kind == identity::role::view && ended_at < excused_until_;
    if (link->how != ending::destroyed && ended_at > slices_gone_at && !excused) {
      return link->how;
    }
    slices_gone_at = std::max(slices_gone_at, ended_at);
  }
  return ending::destroyed;
}

void assignment_watch::excuse_views() noexcept {
  excused_until_ = next_moment();
}

identity::identity(role kind, const identity* source)
    : line_{std::make_shared<fate>()}, shape_(source != nullptr ? source->shape_ : 0) {
  line_.front()->kind = kind;
  if (source != nullptr) {
    // Without the slices that have ended, `rest = rest.slice(…)` in a loop keeps the line short.
    for (const std::shared_ptr<fate>& link : source->line_) {
      if (link->ended_at == 0 || link == source->line_.back()) {
        line_.push_back(link);
      }
    }
  }
}

identity::~identity() {
  end(ending::destroyed);
}

void identity::end(ending how) noexcept {
  if (fate& own = *line_.front(); own.ended_at == 0) {
    own.how = how;
    own.ended_at = next_moment();
  }
}

void identity::reshape(std::string_view call) noexcept {
  line_.back()->reshaped_by = call;
  shape_ = ++line_.back()->shape;
}

void identity::check_current(std::string_view call) const {
  if (const fate& array = *line_.back(); array.shape != shape_) {
    refuse(call, "a slice or a result of bind_engine was taken before a call of ",
           array.reshaped_by,
           " on its array, and no longer refers to that array's elements; take it again");
  }
}

assignment_watch identity::watch() const {
  assignment_watch made;
  made.line_.assign(line_.begin(), line_.end());
  return made;
}

bool overlap(const region& a, const region& b) noexcept {
  const std::less<> before;
  return a.bytes != 0 && b.bytes != 0 && before(a.data, b.data + b.bytes) &&
         before(b.data, a.data + a.bytes);
}

}  // namespace sharded::detail
