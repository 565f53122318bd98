#pragma once

#include <sharded/engine/cut_search.hpp>
#include <sharded/engine/run_sorter.hpp>
#include <sharded/engine/team.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

// How the ranks of a sample sort agree on where to cut their sorted runs.
namespace sharded::detail {

/// A sorted run of any rank. Every rank lists all of them, in order.
struct team_run {
  std::size_t rank;
  std::size_t size;
  std::optional<std::size_t> member{};  ///< Set if the rank is a member, and then so is `sorted`.
  key_run sorted{};
};

/// The size of every rank, from those of the members. Blocks.
[[nodiscard]] std::vector<std::size_t> gather_sizes(const team& ranks,
                                                    std::span<const std::size_t> own);

/// A settled search for the start of each rank, and one for the end of the last. Each rank orders
/// the samples for its own start, and all learn the outcome. Blocks.
[[nodiscard]] std::vector<cut_search> find_rank_cuts(const team& ranks,
                                                     std::span<const std::size_t> rank_sizes,
                                                     std::span<const team_run> runs,
                                                     const run_sorter& sorter);

}  // namespace sharded::detail
