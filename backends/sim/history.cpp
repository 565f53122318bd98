#include "sim/history.hpp"

#include <algorithm>
#include <iterator>

namespace sharded::detail::simulated {
namespace {

bool finished(const step& earlier) noexcept {
  return vector_clock{}.follows(earlier);
}

}  // namespace

std::optional<conflict> history::find_conflict(const byte_runs& runs, access_mode mode,
                                               const vector_clock& now) const {
  const std::optional<conflict> write = search(runs, access_mode::write, now);
  return write || mode == access_mode::read ? write : search(runs, access_mode::read, now);
}

std::optional<conflict> history::search(const byte_runs& runs, access_mode earlier,
                                        const vector_clock& now) const {
  std::optional<conflict> found;
  for (const track& accesses : tracks_) {
    if ((accesses.mode() == access_mode::read) == (earlier == access_mode::read) &&
        !now.follows(accesses.latest())) {
      accesses.search(runs, now, found);
    }
  }
  return found;
}

void history::add(const byte_runs& runs, access_mode mode, const step_ptr& by) {
  std::erase_if(tracks_, [](const track& accesses) { return finished(accesses.latest()); });
  const auto own = std::ranges::find_if(tracks_, [&](const track& accesses) {
    return accesses.mode() == mode && accesses.latest().stream == by->stream;
  });
  (own != tracks_.end() ? *own : tracks_.emplace_back(mode, by)).add(runs, by);
}

void history::track::add(const byte_runs& runs, const step_ptr& by) {
  latest_ = by;
  if (runs.count > 1) {
    strided_[runs] = by;
  } else {
    cut_at(runs.first);
    cut_at(runs.end());
    piece& whole = pieces_[runs.first];
    whole = {.end = runs.end(), .by = by};
    pieces_.erase(pieces_.upper_bound(runs.first), pieces_.lower_bound(runs.end()));
  }
  forget_finished();
}

void history::track::search(const byte_runs& runs, const vector_clock& now,
                            std::optional<conflict>& found) const {
  const auto consider = [&](const byte_runs& other, const step_ptr& by) {
    if ((found && found->earlier->serial >= by->serial) || now.follows(*by)) {
      return;
    }
    if (const std::optional<interval> shared = first_overlap(runs, other)) {
      found = {.earlier = by, .mode = mode_, .bytes = *shared};
    }
  };
  auto next = pieces_.upper_bound(runs.first);
  if (next != pieces_.begin()) {
    --next;
  }
  for (; next != pieces_.end() && next->first < runs.end(); ++next) {
    consider(byte_runs::of({.begin = next->first, .end = next->second.end}), next->second.by);
  }
  for (const auto& [other, by] : strided_) {
    if (other.first >= runs.end()) {
      break;
    }
    consider(other, by);
  }
}

void history::track::cut_at(address at) {
  const auto next = pieces_.lower_bound(at);
  if (next != pieces_.begin()) {
    if (piece& before = std::prev(next)->second; before.end > at) {
      pieces_.emplace_hint(next, at, before);
      before.end = at;
    }
  }
}

// A stream that always has work in flight never loses its whole track. Sweeping each time the
// size has doubled bounds it at a constant cost an access.
void history::track::forget_finished() {
  constexpr std::size_t slack = 16;
  if (pieces_.size() + strided_.size() > (2 * size_after_forgetting_) + slack) {
    std::erase_if(pieces_, [](const auto& entry) { return finished(*entry.second.by); });
    std::erase_if(strided_, [](const auto& entry) { return finished(*entry.second); });
    size_after_forgetting_ = pieces_.size() + strided_.size();
  }
}

}  // namespace sharded::detail::simulated
