#include "sim/confinement.hpp"

#include "sim/poison.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

namespace sharded::detail::simulated {
namespace {

/// The same bytes as disjoint intervals, in ascending order.
std::vector<interval> united(std::vector<interval> parts) {
  std::ranges::sort(parts, {}, &interval::begin);
  std::vector<interval> whole;
  for (const interval next : parts) {
    if (!whole.empty() && next.begin <= whole.back().end) {
      whole.back().end = std::max(whole.back().end, next.end);
    } else {
      whole.push_back(next);
    }
  }
  return whole;
}

/// Cuts `whole` at the borders of a united set, and calls `visit(part, is_in_the_set)`.
template <class Visit>
void cut_by(std::span<const interval> set, interval whole, const Visit& visit) {
  auto next = std::ranges::upper_bound(set, whole.begin, {}, &interval::end);
  for (address at = whole.begin; at < whole.end;) {
    const bool is_inside = next != set.end() && next->begin <= at;
    address stop = whole.end;
    if (next != set.end()) {
      stop = std::min(stop, is_inside ? (next++)->end : next->begin);
    }
    visit(interval{.begin = at, .end = stop}, is_inside);
    at = stop;
  }
}

}  // namespace

confinement::confinement(std::span<const report::region> memory,
                         std::span<const declared_access> accesses, std::vector<interval> exempt) {
  std::vector<interval> read;
  for (const auto& [access, space] : accesses) {
    if (access.bytes != 0 && access.count != 0) {
      const byte_runs runs = byte_runs::of(access);
      for (std::size_t i = 0; i < runs.count; ++i) {
        (access.mode == access_mode::read ? read : exempt).push_back(runs.run(i));
      }
    }
  }
  const std::vector<interval> writable = united(std::move(exempt));
  const std::vector<interval> readable = united(std::move(read));
  for (const report::region& in : memory) {
    const auto guard = [&](interval part, bool is_read) {
      const std::span bytes(std::bit_cast<std::byte*>(part.begin), part.end - part.begin);
      parts_.push_back({.in = in,
                        .bytes = bytes,
                        .saved = {bytes.begin(), bytes.end()},
                        .is_poisoned = !is_read && in.kind == report::memory_kind::allocated});
    };
    cut_by(writable, in.bytes, [&](interval part, bool is_written) {
      if (!is_written) {
        cut_by(readable, part, guard);
      }
    });
  }
  for (const guarded& part : parts_) {
    if (part.is_poisoned) {
      fill_with(poison_kind::tiny, part.bytes);
      forbid_access(part.bytes);
    }
  }
}

confinement::~confinement() {
  for (const guarded& part : parts_) {
    if (part.is_poisoned) {
      allow_access(part.bytes);
      std::ranges::copy(part.saved, part.bytes.begin());
    }
  }
}

void confinement::check(const step& launch) const {
  for (const guarded& part : parts_) {
    allow_access(part.bytes);
    if (const std::optional<interval> changed = part.is_poisoned
                                                    ? unpoisoned_part(poison_kind::tiny, part.bytes)
                                                    : changed_part(part.bytes, part.saved)) {
      throw report::undeclared_write(launch, *changed, part.in);
    }
  }
}

}  // namespace sharded::detail::simulated
