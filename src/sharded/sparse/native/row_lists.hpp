#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace sharded::detail::native {

/// A whole row, or a chunk of one.
struct entry_run {
  std::int32_t first;
  std::int32_t length;
  /// The row. Negative for a chunk, whose sum is the partial sum `~target`.
  std::int32_t target;
};

/// A row of several chunks, whose sums are consecutive partial sums.
struct long_row {
  std::uint32_t row;
  std::uint32_t first_partial;
  std::uint32_t chunks;
};

/// The rows of a shard that are not summed in stored order.
struct row_lists {
  /// Longest first, by powers of two, and otherwise by row: neighbours take about as long as each
  /// other, and use the same part of B.
  std::vector<entry_run> runs{};
  std::size_t warp_runs = 0;  ///< The first so many are summed in 32 lanes.
  std::vector<long_row> long_rows{};
  std::size_t partials = 0;
};

/// From a shard's offsets, which need not start at zero.
[[nodiscard]] row_lists list_rows(std::span<const std::int64_t> offsets);

}  // namespace sharded::detail::native
