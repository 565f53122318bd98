#pragma once

#include "comm/distribution.hpp"

#include <cstddef>
#include <span>
#include <vector>

// Which process owns which rows of a level. No choice here changes a bit.
namespace sharded::detail::multigrid {

/// A level of no more rows is inverted, and so must be in one process.
inline constexpr std::size_t dense_rows = 200;
/// A process with fewer rows of a coarse level hands them to a neighbor.
inline constexpr std::size_t least_rows_per_process = 256;

/// Groups consecutive ranks until each group has `least`, and gives all of a group's to the rank
/// that has the most.
[[nodiscard]] std::vector<std::size_t> gathered_sizes(std::span<const std::size_t> sizes,
                                                      std::size_t least);

/// The caller's split, with each node moved whole to the owner of its first row.
[[nodiscard]] distribution owners_of_finest(const distribution& given, std::size_t block_size);

}  // namespace sharded::detail::multigrid
