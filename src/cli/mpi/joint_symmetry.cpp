#include "joint_symmetry.hpp"

#include "../symmetry.hpp"
#include "../world.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace sharded::cli {
namespace {

/// Transposing takes 64 bytes an entry, so the mirror images that other ranks hold are fetched for
/// a part of each rank's rows at a time. All at once, they would be the run's peak of memory.
constexpr std::size_t parts = 8;

index_range part_of_rank(std::span<const std::uint64_t> starts, std::size_t rank,
                         std::size_t part) {
  const std::size_t count = starts[rank + 1] - starts[rank];
  return {.first = starts[rank] + (count * part / parts),
          .last = starts[rank] + (count * (part + 1) / parts)};
}

/// The entries whose mirror images lie in that part of another rank's rows.
row_block<double> entries_wanted(const row_block<double>& rows,
                                 std::span<const std::uint64_t> starts, std::size_t part) {
  const index_range own{.first = starts[world::rank()], .last = starts[world::rank() + 1]};
  const auto is_wanted = [&](std::size_t column) {
    if (own.holds(column)) {
      return false;
    }
    const auto owner = std::ranges::upper_bound(starts, column) - starts.begin() - 1;
    return part_of_rank(starts, static_cast<std::size_t>(owner), part).holds(column);
  };
  row_block<double> kept{.cols = rows.cols};
  kept.offsets.reserve(rows.offsets.size());
  for (std::size_t row = 0, k = 0; row < rows.rows(); ++row) {
    for (; std::cmp_less(k, rows.offsets[row + 1]); ++k) {
      if (is_wanted(static_cast<std::size_t>(rows.colinds[k]))) {
        kept.colinds.push_back(rows.colinds[k]);
        kept.values.push_back(rows.values[k]);
      }
    }
    kept.offsets.push_back(static_cast<std::int64_t>(kept.nnz()));
  }
  return kept;
}

}  // namespace

std::optional<std::string> find_asymmetry(const mpi_communicator& comm,
                                          const row_block<double>& rows) {
  const std::uint64_t count = rows.rows();
  std::vector<std::uint64_t> starts(world::size() + 1);
  MPI_Allgather(&count, 1, MPI_UINT64_T, &starts[1], 1, MPI_UINT64_T, MPI_COMM_WORLD);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const index_range own{.first = starts[world::rank()], .last = starts[world::rank() + 1]};

  std::optional<std::string> found;
  for (std::size_t part = 0; part < parts; ++part) {
    const row_block<double> remote =
        transpose(comm, world::together([&] { return entries_wanted(rows, starts, part); }),
                  {starts.begin() + 1, starts.end() - 1});
    const auto mirror_of = [&](std::size_t i, std::size_t j) {
      return own.holds(j) ? entry_at(rows, j - own.first, i) : entry_at(remote, i - own.first, j);
    };
    if (!found) {
      found = find_asymmetry(rows, own.first, part_of_rank(starts, world::rank(), part), mirror_of);
    }
  }
  const std::size_t finder = world::least(found ? world::rank() : world::size());
  return finder < world::size() ? std::optional(world::text_of(finder, found.value_or("")))
                                : std::nullopt;
}

}  // namespace sharded::cli
