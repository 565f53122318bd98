#include "sim/history.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <bit>
#include <iterator>
#include <limits>
#include <numeric>

namespace sharded::detail::simulated {
namespace {

// The index of the first run that ends after `at`, which is before the end of the last.
std::size_t first_run_past(const byte_runs& runs, address at) noexcept {
  const address first_end = runs.run(0).end;
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): with one run, `at` is before its end.
  return at < first_end ? 0 : ((at - first_end) / runs.stride) + 1;
}

std::optional<interval> first_within(const byte_runs& runs, interval window) noexcept {
  if (window.begin >= runs.end()) {
    return std::nullopt;
  }
  const interval run = runs.run(first_run_past(runs, window.begin));
  if (run.begin >= window.end) {
    return std::nullopt;
  }
  return interval{.begin = std::max(run.begin, window.begin), .end = std::min(run.end, window.end)};
}

}  // namespace

byte_runs byte_runs::of(const memory_access& access) noexcept {
  const address first = address_of(access.first);
  const std::size_t max_bytes = std::numeric_limits<address>::max() - first;
  const std::size_t gaps = access.count - 1;
  if (access.bytes > max_bytes ||
      (gaps != 0 && access.stride > (max_bytes - access.bytes) / gaps)) {
    return {.first = first, .bytes = max_bytes};
  }
  if (gaps == 0 || access.stride <= access.bytes) {
    return {.first = first, .bytes = (gaps * access.stride) + access.bytes};
  }
  return {.first = first, .bytes = access.bytes, .count = access.count, .stride = access.stride};
}

std::optional<interval> first_overlap(const byte_runs& a, const byte_runs& b) noexcept {
  if (a.end() <= b.first || b.end() <= a.first) {
    return std::nullopt;
  }
  if (a.count == 1 || b.count == 1) {
    return a.count == 1 ? first_within(b, a.run(0)) : first_within(a, b.run(0));
  }
  const byte_runs& sparse = a.stride >= b.stride ? a : b;
  const byte_runs& dense = a.stride >= b.stride ? b : a;
  // After this many runs, the sparse ones fall on the dense pattern as they did before.
  const std::size_t period = dense.stride / std::gcd(sparse.stride, dense.stride);
  const std::size_t first = first_run_past(sparse, dense.first);
  const std::size_t last = first + std::min(period, sparse.count - 1 - first);
  for (std::size_t i = first; i <= last && sparse.run(i).begin < dense.end(); ++i) {
    if (const std::optional<interval> shared = first_within(dense, sparse.run(i))) {
      return shared;
    }
  }
  return std::nullopt;
}

namespace {

constexpr std::size_t page_bytes = std::size_t{1} << 16U;
constexpr std::size_t word_bits = 64;

// Cuts [begin, end) at the multiples of Unit, and calls `visit(unit, begin, end)` with the offsets
// inside each unit until that returns true.
template <std::size_t Unit, class Visit>
bool any_piece(std::size_t begin, std::size_t end, const Visit& visit) {
  for (std::size_t unit = begin / Unit; unit * Unit < end; ++unit) {
    const std::size_t start = unit * Unit;
    if (visit(unit, std::max(begin, start) - start, std::min(end - start, Unit))) {
      return true;
    }
  }
  return false;
}

template <class Visit>
void any_page(const byte_runs& runs, address base, const Visit& visit) {
  for (std::size_t i = 0; i < runs.count; ++i) {
    if (any_piece<page_bytes>(runs.run(i).begin - base, runs.run(i).end - base, visit)) {
      return;
    }
  }
}

std::uint64_t mask(std::size_t begin, std::size_t end) {
  return (~std::uint64_t{0} >> (word_bits - (end - begin))) << begin;
}

std::optional<std::size_t> first_clear(const std::vector<std::uint64_t>& bits, std::size_t begin,
                                       std::size_t end) {
  if (bits.empty()) {
    return begin;
  }
  std::optional<std::size_t> found;
  any_piece<word_bits>(begin, end, [&](std::size_t word, std::size_t low, std::size_t high) {
    if (const std::uint64_t clear = ~bits[word] & mask(low, high); clear != 0) {
      found = (word * word_bits) + static_cast<std::size_t>(std::countr_zero(clear));
    }
    return found.has_value();
  });
  return found;
}

}  // namespace

written_bytes::written_bytes(interval whole)
    : base_(whole.begin), missing_(whole.end - whole.begin) {
  pages_.reserve(ceil_div(missing_, page_bytes));
  for (std::size_t start = 0; start < missing_; start += page_bytes) {
    pages_.push_back({.missing = std::min(page_bytes, missing_ - start)});
  }
}

void written_bytes::add(const byte_runs& runs) {
  if (missing_ != 0) {
    any_page(runs, base_, [this](std::size_t index, std::size_t begin, std::size_t end) {
      add_to_page(pages_[index], begin, end);
      return missing_ == 0;
    });
  }
}

std::optional<address> written_bytes::first_missing(const byte_runs& runs) const {
  std::optional<address> found;
  if (missing_ != 0) {
    any_page(runs, base_, [&](std::size_t index, std::size_t begin, std::size_t end) {
      if (const page& part = pages_[index]; part.missing != 0) {
        if (const std::optional<std::size_t> offset = first_clear(part.bits, begin, end)) {
          found = base_ + (index * page_bytes) + *offset;
        }
      }
      return found.has_value();
    });
  }
  return found;
}

void written_bytes::add_to_page(page& part, std::size_t begin, std::size_t end) {
  if (part.missing == 0) {
    return;
  }
  std::size_t added = 0;
  if (part.bits.empty() && end - begin == part.missing) {
    added = part.missing;
  } else {
    if (part.bits.empty()) {
      part.bits.resize(ceil_div(part.missing, word_bits));
    }
    any_piece<word_bits>(begin, end, [&](std::size_t word, std::size_t low, std::size_t high) {
      added += static_cast<std::size_t>(std::popcount(~part.bits[word] & mask(low, high)));
      part.bits[word] |= mask(low, high);
      return false;
    });
  }
  part.missing -= added;
  missing_ -= added;
  if (part.missing == 0) {
    part = {};
  }
}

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
