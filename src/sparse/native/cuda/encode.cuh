#pragma once

#include <sharded/detail/core/checks.hpp>

#include "sparse/native/cuda/layout.cuh"
#include "sparse/native/cuda/survey.cuh"

#include <cstddef>
#include <cstdint>

// Chooses a surveyed tile's form, and writes its payload.
namespace sharded::detail::native {

/// Narrow columns have a fixed size, which an emptier tile would not repay.
inline constexpr unsigned min_narrow_entries = tile_entries * 3 / 4;

struct payload_layout {
  tile_form form;
  tile_header header;
  unsigned staged_bytes;

  __device__ payload_layout(const tile& of, const tile_survey::tallies& found, tile_form as)
      : form(as) {
    const bool patterned = as == tile_form::patterned;
    const std::size_t row_bytes = patterned ? sizeof(pattern_row) : sizeof(std::uint16_t);
    const std::size_t list_at = sizeof(tile_header) + (of.rows() + 1) * row_bytes;
    const std::size_t patterns_at = round_up(
        list_at + (found.team_rows + found.warp_rows) * sizeof(std::uint16_t), sizeof(int));
    header = {static_cast<std::uint16_t>(found.team_rows),
              static_cast<std::uint16_t>(found.warp_rows), static_cast<std::uint16_t>(list_at),
              static_cast<std::uint16_t>(patterns_at)};
    // In whole memory sectors, so that no two tiles fetch the same one.
    staged_bytes = static_cast<unsigned>(
        round_up(patterns_at + (patterned ? found.pattern_entries * sizeof(int) : 0), 32));
  }

  [[nodiscard]] __device__ unsigned bytes() const {
    return staged_bytes + (is_narrow(form) ? unsigned{sizeof(narrow_columns)} : 0);
  }
};

/// The form with the fewest bytes to read, among those that suit the tile.
[[nodiscard]] __device__ inline payload_layout choose_layout(const tile& of,
                                                             const tile_survey::tallies& found) {
  tile_form plain = tile_form::wide;
  if (of.entries() >= min_narrow_entries) {
    if (found.highest_column - found.lowest_column <= UINT16_MAX) {
      plain = tile_form::banded;
    } else if (found.outside_windows == 0) {
      plain = tile_form::windowed;
    }
  }
  const payload_layout listed(of, found, plain);
  const payload_layout patterned(of, found, tile_form::patterned);
  const std::size_t caller_bytes = plain == tile_form::wide ? of.entries() * sizeof(int) : 0;
  // Only rows that really repeat gather coalesced when each has a thread of its own.
  const bool suits = 2 * found.pattern_entries <= of.entries() &&
                     2 * found.in_rows_of_8 <= of.entries() &&
                     patterned.staged_bytes <= max_staged_bytes;
  return suits && patterned.bytes() < listed.bytes() + caller_bytes ? patterned : listed;
}

[[nodiscard]] __device__ inline bool is_scattered(const tile& of,
                                                  const tile_survey::tallies& found) {
  return !of.is_chunk() && found.team_rows + found.warp_rows + found.unsorted_rows == 0 &&
         4 * found.spread_entries > 3 * of.entries();
}

/// A block's threads write one payload together.
struct payload_writer {
  const tile& of;
  const payload_layout& layout;
  tile_survey& survey;
  std::byte* payload;

  __device__ void write() const {
    // The counts become cursors into the row list.
    __syncthreads();
    if (threadIdx.x == 0) {
      *at<tile_header>(0) = layout.header;
      survey.found.team_rows = 0;
      survey.found.warp_rows = layout.header.team_rows;
    }
    __syncthreads();
    for (unsigned row = threadIdx.x; row <= of.rows(); row += tile_threads) {
      if (layout.form == tile_form::patterned) {
        write_pattern_row(row);
      } else {
        at<std::uint16_t>(sizeof(tile_header))[row] = survey.offsets[row];
      }
      if (row < of.rows()) {
        list_if_long(row);
      }
    }
    if (is_narrow(layout.form)) {
      write_narrow_columns(*at<narrow_columns>(layout.staged_bytes));
    }
  }

 private:
  template <class Part>
  [[nodiscard]] __device__ Part* at(unsigned offset) const {
    return reinterpret_cast<Part*>(payload + offset);
  }

  __device__ void write_pattern_row(unsigned row) const {
    pattern_row& entry = at<pattern_row>(sizeof(tile_header))[row];
    if (row == of.rows()) {
      entry = pattern_row::of(survey.offsets[row], 0, 0);
      return;
    }
    const unsigned pattern = survey.patterns[survey.leaders[row]];
    entry = pattern_row::of(survey.offsets[row], pattern, survey.shift(row));
    for (unsigned k = 0; survey.leaders[row] == row && k < survey.length(row); ++k) {
      at<int>(layout.header.patterns_at)[pattern + k] = survey.unshifted(row, k);
    }
  }

  __device__ void list_if_long(unsigned row) const {
    if (survey.length(row) > max_sequential_row) {
      unsigned* const cursor =
          survey.length(row) > max_team_row ? &survey.found.warp_rows : &survey.found.team_rows;
      at<std::uint16_t>(layout.header.list_at)[atomicAdd(cursor, 1U)] =
          static_cast<std::uint16_t>(row);
    }
  }

  __device__ void write_narrow_columns(narrow_columns& narrow) const {
    const bool banded = layout.form == tile_form::banded;
    const auto base = [&](int window) {
      return banded ? survey.found.lowest_column
                    : survey.windows[window] - (window << narrow_columns::window_bits);
    };
    if (threadIdx.x < warp_lanes) {
      narrow.bases[threadIdx.x] = base(static_cast<int>(threadIdx.x));
    }
    for (unsigned i = 0; i < thread_entries; ++i) {
      const int column = survey.columns[::min(threadIdx.x + i * tile_threads, of.entries() - 1)];
      narrow.codes[threadIdx.x][i] =
          static_cast<std::uint16_t>(column - base(banded ? 0 : survey.window_of(column)));
    }
  }
};

}  // namespace sharded::detail::native
