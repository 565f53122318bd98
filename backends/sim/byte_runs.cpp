#include "sim/byte_runs.hpp"

#include <algorithm>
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
  const std::size_t room = std::numeric_limits<address>::max() - first;
  const std::size_t gaps = access.count - 1;
  if (access.bytes > room || (gaps != 0 && access.stride > (room - access.bytes) / gaps)) {
    return {.first = first, .bytes = room};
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

}  // namespace sharded::detail::simulated
