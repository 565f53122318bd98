#include "sim/history.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <bit>
#include <iterator>
#include <limits>
#include <numeric>
#include <ranges>
#include <unordered_set>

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

/// So few uses are not worth tidying.
constexpr std::size_t slack = 16;

/// The ranges of class c span at least 2^c bytes, and less than twice that.
unsigned length_class(const byte_runs& runs) noexcept {
  return static_cast<unsigned>(std::bit_width((runs.end() - runs.first) | 1U)) - 1;
}

}  // namespace

std::optional<conflict> history::find_conflict(const byte_runs& runs, access_mode mode,
                                               const vector_clock& now) const {
  const std::optional<conflict> write = writes_.search(runs, now);
  return write || mode == access_mode::read ? write : reads_.search(runs, now);
}

void history::add(const byte_runs& runs, access_mode mode, const step_ptr& by) {
  if (mode == access_mode::read) {
    reads_.add(runs, mode, by);
  } else {
    forget_within(runs);
    writes_.add(runs, mode, by);
  }
}

void history::forget_within(const byte_runs& runs) {
  reads_.forget_within(runs);
  writes_.forget_within(runs);
}

template <class Ranges, class Visit>
void history::table::visit_near(Ranges& ranges, const byte_runs& runs, const Visit& visit) const {
  for (std::uint64_t left = length_classes_; left != 0; left &= left - 1) {
    const auto length = static_cast<unsigned>(std::countr_zero(left));
    const address longest = (address{2} << length) - 1;
    auto next = ranges.lower_bound({length, {.first = runs.first - std::min(runs.first, longest)}});
    for (; next != ranges.end() && next->first.first == length &&
           next->first.second.first < runs.end();
         ++next) {
      visit(next->first.second, next->second);
    }
  }
}

std::optional<conflict> history::table::search(const byte_runs& runs,
                                               const vector_clock& now) const {
  if (visits_ > slack + kept_ + additions_) {
    summarize(now);
  }
  const std::uint64_t followed = now.follows(summary_) ? summarized_until_ : 0;
  std::optional<conflict> found;
  if (latest_ <= followed) {
    return found;
  }
  visit_near(ranges_, runs, [&](const byte_runs& other, const use_list& earlier) {
    ++visits_;
    const std::optional<interval> shared = first_overlap(runs, other);
    for (const use& next : std::views::reverse(earlier)) {
      if (!shared || next.by->serial <= (found ? found->earlier->serial : followed)) {
        break;
      }
      ++visits_;
      if (!now.follows(*next.by)) {
        found = {.earlier = next.by, .mode = next.mode, .bytes = *shared};
      }
    }
  });
  return found;
}

void history::table::summarize(const vector_clock& now) const {
  const vector_clock shared = now.shared_part();
  summary_ = now.origin();
  summarized_until_ = latest_;
  visits_ = 0;
  for (const auto& [range, earlier] : ranges_) {
    for (const use& next : earlier) {
      if (next.by->serial <= summarized_until_ && !shared.follows(*next.by)) {
        summarized_until_ = next.by->serial - 1;
      }
    }
  }
}

void history::table::add(const byte_runs& runs, access_mode mode, const step_ptr& by) {
  const unsigned length = length_class(runs);
  use_list& of_range = ranges_[{length, runs}];
  length_classes_ |= std::uint64_t{1} << length;
  latest_ = by->serial;
  if (of_range.size() <= slack) {
    std::erase_if(of_range, [&by](const use& earlier) { return earlier.by->stream == by->stream; });
  }
  of_range.push_back({by, mode});
  // Tidying each time the size has doubled bounds it at a constant cost an access.
  if (++additions_ > kept_ + slack) {
    forget_finished();
  }
}

// The entries stay, as the next step of a loop will want them again.
void history::table::forget_within(const byte_runs& runs) {
  visit_near(ranges_, runs, [&runs](const byte_runs& other, use_list& earlier) {
    if (other == runs ||
        (runs.count == 1 && runs.first <= other.first && other.end() <= runs.end())) {
      earlier.clear();
    }
  });
}

void history::table::forget_finished() {
  additions_ = 0;
  kept_ = 0;
  length_classes_ = 0;
  std::unordered_set<const stream_info*> streams;
  for (auto next = ranges_.begin(); next != ranges_.end();) {
    use_list& in_order = next->second;
    if (in_order.size() > slack) {
      streams.clear();
      const auto superseded = [&streams](const use& earlier) {
        return !streams.insert(earlier.by->resolved().stream.get()).second;
      };
      const auto removed = std::ranges::remove_if(std::views::reverse(in_order), superseded);
      in_order.erase(in_order.begin(), removed.begin().base());
    }
    std::erase_if(in_order, [](const use& earlier) { return earlier.by->seen_by_host(); });
    kept_ += in_order.size();
    length_classes_ |= in_order.empty() ? 0 : std::uint64_t{1} << next->first.first;
    next = in_order.empty() ? ranges_.erase(next) : std::next(next);
  }
}

}  // namespace sharded::detail::simulated
