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

}  // namespace sharded::detail
