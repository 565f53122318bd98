#include "core/split.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sharded::detail {
namespace {

// Wide enough that no sum of finite doubles overflows, and every count of nonzeros is exact.
using weight = long double;

/// The cost of the rows on either side of a row border.
struct sides {
  weight before;
  weight after;
};

/// For each k, the border nearest to where the two sides stand as k to `parts - k`.
///
/// The sides are weighed against each other, rather than one against a total. A dearer shard then
/// raises one side only, so rounding cannot move a cut away from it.
template <class SidesAt>
std::vector<std::size_t> balance(std::size_t rows, std::size_t parts, const SidesAt& sides_at) {
  std::vector<std::size_t> boundaries;
  std::size_t low = 0;
  for (std::size_t k = 1; k < parts; ++k) {
    const auto excess = [&](std::size_t row) {
      const sides cost = sides_at(row);
      return (cost.before * static_cast<weight>(parts - k)) - (cost.after * static_cast<weight>(k));
    };
    std::size_t high = rows;
    while (low < high) {
      const std::size_t middle = std::midpoint(low, high);
      if (excess(middle) + excess(middle + 1) >= 0) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    boundaries.push_back(low);
  }
  return boundaries;
}

void check_times(std::string_view call, std::span<const double> seconds, std::size_t shards) {
  if (seconds.size() != shards) {
    refuse(call, "the boundaries make ", shards, " shards but there are ", seconds.size(),
           " times; give one time per shard");
  }
  for (std::size_t i = 0; i < shards; ++i) {
    if (!std::isfinite(seconds[i]) || seconds[i] < 0) {
      refuse(call, "the time of shard ", i, " is ", seconds[i],
             "; times must be finite and not negative");
    }
  }
}

}  // namespace

std::vector<std::size_t> even_sizes(std::size_t total, std::size_t parts) {
  std::vector<std::size_t> sizes(parts, total / parts);
  std::fill_n(sizes.begin(), total % parts, (total / parts) + 1);
  return sizes;
}

std::vector<std::size_t> sizes_between(std::span<const std::size_t> boundaries, std::size_t rows) {
  std::vector<std::size_t> sizes(boundaries.begin(), boundaries.end());
  sizes.push_back(rows);
  std::adjacent_difference(sizes.begin(), sizes.end(), sizes.begin());
  return sizes;
}

void check_boundaries(std::string_view call, std::span<const std::size_t> boundaries,
                      std::size_t rows, std::size_t parts) {
  if (boundaries.size() + 1 != parts) {
    refuse(call, parts, " places need ", parts - 1, " boundaries, not ", boundaries.size(),
           "; give the first row of each shard but the first");
  }
  for (std::size_t i = 0; i < boundaries.size(); ++i) {
    if (boundaries[i] > rows) {
      refuse(call, "boundary ", i, " is row ", boundaries[i], ", past the matrix's ", rows,
             " rows");
    }
    if (i > 0 && boundaries[i] < boundaries[i - 1]) {
      refuse(call, "boundary ", i, " is row ", boundaries[i], ", before the previous one at row ",
             boundaries[i - 1], "; boundaries must not decrease");
    }
  }
}

std::vector<std::size_t> nnz_balanced_boundaries(std::span<const std::int64_t> offsets,
                                                 std::size_t parts) {
  const std::size_t rows = offsets.size() - 1;
  return balance(rows, parts, [&](std::size_t row) -> sides {
    if (offsets.back() == 0) {
      return {.before = static_cast<weight>(row), .after = static_cast<weight>(rows - row)};
    }
    return {.before = static_cast<weight>(offsets[row]),
            .after = static_cast<weight>(offsets.back() - offsets[row])};
  });
}

std::vector<std::size_t> time_balanced_boundaries(std::span<const std::int64_t> offsets,
                                                  std::span<const std::size_t> boundaries,
                                                  std::span<const double> seconds) {
  constexpr std::string_view call = "time_balanced_boundaries";
  const std::size_t rows = offsets.size() - 1;
  const std::size_t parts = boundaries.size() + 1;
  check_boundaries(call, boundaries, rows, parts);
  check_times(call, seconds, parts);

  std::vector<std::size_t> starts{0};
  starts.insert(starts.end(), boundaries.begin(), boundaries.end());
  starts.push_back(rows);
  // A shard without rows has no work that could move, whatever its time.
  const auto time_of = [&](std::size_t shard) -> weight {
    return starts[shard] == starts[shard + 1] ? 0 : static_cast<weight>(seconds[shard]);
  };
  std::vector<sides> at_start(parts + 1, sides{.before = 0, .after = 0});
  for (std::size_t shard = 0; shard < parts; ++shard) {
    at_start[shard + 1].before = at_start[shard].before + time_of(shard);
    const std::size_t mirrored = parts - 1 - shard;
    at_start[mirrored].after = at_start[mirrored + 1].after + time_of(mirrored);
  }
  if (at_start.back().before == 0) {
    return {boundaries.begin(), boundaries.end()};
  }

  return balance(rows, parts, [&](std::size_t row) -> sides {
    if (row == rows) {
      return at_start.back();
    }
    const auto shard =
        static_cast<std::size_t>(std::ranges::upper_bound(starts, row) - starts.begin()) - 1;
    const std::size_t first = starts[shard];
    const std::size_t last = starts[shard + 1];
    const bool by_rows = offsets[last] == offsets[first];
    const auto share = [&](std::size_t from, std::size_t to) {
      return by_rows ? static_cast<weight>(to - from) / static_cast<weight>(last - first)
                     : static_cast<weight>(offsets[to] - offsets[from]) /
                           static_cast<weight>(offsets[last] - offsets[first]);
    };
    return {.before = at_start[shard].before + (share(first, row) * time_of(shard)),
            .after = at_start[shard + 1].after + (share(row, last) * time_of(shard))};
  });
}

std::vector<granule_run> round_to_granules(std::span<const granule_run> shards,
                                           std::size_t granularity) {
  std::size_t total = 0;
  for (const granule_run& shard : shards) {
    total += shard.bytes;
  }
  std::vector<granule_run> runs;
  std::size_t end = 0;
  std::size_t covered = 0;
  for (const granule_run& shard : shards) {
    end += shard.bytes;
    const std::size_t border = end == total ? round_up(total, granularity)
                                            : (end + granularity / 2) / granularity * granularity;
    if (border > covered) {
      runs.push_back({.place = shard.place, .bytes = border - covered});
      covered = border;
    }
  }
  return runs;
}

}  // namespace sharded::detail
