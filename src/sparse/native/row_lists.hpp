#pragma once

#include "sparse/native/arithmetic.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

// Lists the rows of a shard that are not summed in stored order. The shard is divided into sections
// that one thread each lists alone: once to count, and once more to write.
namespace sharded::detail::native {

/// A supernode is a run of adjacent rows with the same columns, as the unknowns of one node of a
/// mesh have; PETSc calls it an inode. Up to this many of its rows are summed together, so that
/// they share their loads of B.
inline constexpr int max_supernode_rows = 3;

/// A whole row, rows of a supernode, or a chunk of one row.
struct alignas(16) entry_run {
  std::int32_t first;
  std::int32_t length;  ///< Of each row.
  /// The first row. Negative for a chunk, whose sum is the partial sum `~target`.
  std::int32_t target;
  std::int32_t rows;
};

/// A row of several chunks, whose sums are consecutive partial sums.
struct long_row {
  std::uint32_t row;
  std::uint32_t first_partial;
  std::uint32_t chunks;
};

/// What a section yields, or where in the plan's arrays that begins. The runs lie list after list,
/// and by row within each: neighbours take about as long as each other, and use the same part of B.
struct list_counts {
  /// The lists before the supernodes' hold runs of up to 1,024 entries, up to 512, and so on.
  static constexpr unsigned first_subwarp_list = 2;
  static constexpr unsigned supernode_list = 6;

  std::uint32_t runs[supernode_list + 1];
  std::uint32_t long_rows;
  std::uint32_t partials;
  std::uint32_t entries;
  /// In the rows of a run after its first, whose own columns are never read.
  std::uint32_t repeated_entries;
};

/// Turns each section's counts into where it begins, and returns where each list ends.
[[nodiscard]] inline list_counts place_sections(std::span<list_counts> sections) noexcept {
  const auto place = [](std::uint32_t& count, std::uint32_t& cursor) {
    cursor += std::exchange(count, cursor);
  };
  list_counts ends{};
  std::uint32_t runs = 0;
  for (std::size_t list = 0; list <= list_counts::supernode_list; ++list) {
    for (list_counts& section : sections) {
      place(section.runs[list], runs);
    }
    ends.runs[list] = runs;
  }
  for (list_counts& section : sections) {
    place(section.long_rows, ends.long_rows);
    place(section.partials, ends.partials);
    place(section.entries, ends.entries);
    place(section.repeated_entries, ends.repeated_entries);
  }
  return ends;
}

/// Sets `joins_previous[row]` if a sub-warp sums the row and it has the columns of the one before.
struct mark_supernodes {
  const std::int32_t* offsets;
  const std::int32_t* colinds;
  bool* joins_previous;

  SHARDED_FN void operator()(std::size_t row) const noexcept {
    const std::int32_t first = offsets[row];
    const std::int32_t length = offsets[row + 1] - first;
    bool same = row != 0 && length > int{max_sequential_row} && length <= int{max_subwarp_row} &&
                first - offsets[row - 1] == length;
    for (std::int32_t k = first; same && k < first + length; ++k) {
      same = colinds[k] == colinds[k - length];
    }
    joins_previous[row] = same;
  }
};

struct list_section {
  /// A multiple of the usual sizes of supernodes, so that few are split.
  static constexpr std::size_t section_rows = 1536;

  std::size_t rows;
  const std::int32_t* offsets;
  const bool* joins_previous;
  list_counts* sections;
  /// Null when only counting.
  entry_run* runs = nullptr;
  long_row* long_rows = nullptr;

  SHARDED_FN void operator()(std::size_t section) const noexcept {
    list_counts at = runs != nullptr ? sections[section] : list_counts{};
    const std::size_t begin = section * section_rows;
    const auto end = static_cast<int>(rows - begin < section_rows ? rows : begin + section_rows);
    for (auto row = static_cast<int>(begin); row < end;) {
      entry_run run{offsets[row], offsets[row + 1] - offsets[row], row, 1};
      if (run.length > int{chunk_entries}) {
        cut(run, at);
      } else if (run.length > int{max_sequential_row}) {
        while (run.rows < max_supernode_rows && row + run.rows < end &&
               joins_previous[row + run.rows]) {
          ++run.rows;
        }
        add(run, at);
      }
      row += run.rows;
    }
    sections[section] = at;
  }

 private:
  SHARDED_FN void add(const entry_run& run, list_counts& at) const noexcept {
    unsigned list = run.rows > 1 ? list_counts::supernode_list : 0;
    while (list + 1 < list_counts::supernode_list &&
           run.length <= int{chunk_entries} >> (list + 1)) {
      ++list;
    }
    if (runs != nullptr) {
      runs[at.runs[list]] = run;
    }
    ++at.runs[list];
    at.entries += static_cast<std::uint32_t>(run.length * run.rows);
    at.repeated_entries += static_cast<std::uint32_t>(run.length * (run.rows - 1));
  }

  SHARDED_FN void cut(const entry_run& row, list_counts& at) const noexcept {
    constexpr int chunk = chunk_entries;
    const std::uint32_t first_partial = at.partials;
    for (int left = row.length; left > 0; left -= chunk) {
      add({row.first + (row.length - left), left < chunk ? left : chunk,
           static_cast<std::int32_t>(~at.partials++), 1},
          at);
    }
    if (runs != nullptr) {
      long_rows[at.long_rows] = {static_cast<std::uint32_t>(row.target), first_partial,
                                 at.partials - first_partial};
    }
    ++at.long_rows;
  }
};

static_assert(chunk_entries >> list_counts::first_subwarp_list == max_subwarp_row);

}  // namespace sharded::detail::native
