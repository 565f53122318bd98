#include "joint_symmetry.hpp"

#include "cli/symmetry.hpp"
#include "world.hpp"

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace sharded::cli {
namespace {

struct index_range {
  std::size_t first;
  std::size_t last;

  [[nodiscard]] bool holds(std::size_t index) const { return index >= first && index < last; }
};

row_block<double> entries_outside(const row_block<double>& rows, index_range columns) {
  row_block<double> kept{.cols = rows.cols};
  kept.offsets.reserve(rows.offsets.size());
  for (std::size_t row = 0, k = 0; row < rows.rows(); ++row) {
    for (; std::cmp_less(k, rows.offsets[row + 1]); ++k) {
      if (!columns.holds(static_cast<std::size_t>(rows.colinds[k]))) {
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
  std::vector<std::uint64_t> ends(world::size());
  MPI_Allgather(&count, 1, MPI_UINT64_T, ends.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD);
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  const index_range own{.first = ends[world::rank()] - count, .last = ends[world::rank()]};

  // Most mirror images are in this rank's own rows. Transposing those too would be the run's peak
  // of memory.
  const row_block<double> remote =
      transpose(comm, world::together([&] { return entries_outside(rows, own); }),
                {ends.begin(), ends.end() - 1});
  const std::optional<std::string> found =
      find_asymmetry(rows, own.first, [&](std::size_t i, std::size_t j) {
        return own.holds(j) ? entry_at(rows, j - own.first, i) : entry_at(remote, i - own.first, j);
      });
  const std::size_t finder = world::least(found ? world::rank() : world::size());
  return finder < world::size() ? std::optional(world::text_of(finder, found.value_or("")))
                                : std::nullopt;
}

}  // namespace sharded::cli
