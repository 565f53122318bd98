#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// A split of rows into n shards is given by its n - 1 boundaries: the first row of each shard but
// the first. `offsets` is always a valid CSR offset array.
namespace sharded::detail {

/// `parts` sizes that add up to `total` and differ by at most one, the larger first.
[[nodiscard]] std::vector<std::size_t> even_sizes(std::size_t total, std::size_t parts);

/// The rows of each shard.
[[nodiscard]] std::vector<std::size_t> sizes_between(std::span<const std::size_t> boundaries,
                                                     std::size_t rows);

/// Throws unless the boundaries cut `rows` rows into `parts` shards.
void check_boundaries(std::string_view call, std::span<const std::size_t> boundaries,
                      std::size_t rows, std::size_t parts);

/// Each boundary is the row border nearest to an equal share of the nonzeros. With no nonzeros, the
/// rows are shared equally.
[[nodiscard]] std::vector<std::size_t> nnz_balanced_boundaries(
    std::span<const std::int64_t> offsets, std::size_t parts);

/// See `sharded_csr::time_balanced_boundaries`.
[[nodiscard]] std::vector<std::size_t> time_balanced_boundaries(
    std::span<const std::int64_t> offsets, std::span<const std::size_t> boundaries,
    std::span<const double> seconds);

/// Consecutive bytes of a contiguous range that belong to one place.
struct granule_run {
  std::size_t place = 0;
  std::size_t bytes = 0;

  friend bool operator==(const granule_run&, const granule_run&) = default;
};

/// Rounds back-to-back shards to runs of whole granules that cover them all. Every border moves to
/// the nearest granule border, so a shard much smaller than a granule may get no run.
[[nodiscard]] std::vector<granule_run> round_to_granules(std::span<const granule_run> shards,
                                                         std::size_t granularity);

}  // namespace sharded::detail
