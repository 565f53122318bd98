#include <sharded/core/fail.hpp>
#include <sharded/places/identity.hpp>

#include <algorithm>
#include <atomic>

namespace sharded::detail {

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
    refuse(call, "a slice or an engine binding was taken before a call of ", array.reshaped_by,
           " on its array, and no longer names that array's elements; take it again");
  }
}

assignment_watch identity::watch() const {
  assignment_watch made;
  made.line_.assign(line_.begin(), line_.end());
  return made;
}

}  // namespace sharded::detail
