#include <sharded/detail/core/checks.hpp>

#include "sparse/native/cuda/plan_steps.cuh"
#include "sparse/native/cuda/tile_analysis.cuh"
#include "sparse/native/cuda/tiling.cuh"

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

// Builds a tiling on the device, in three stages: it cuts the shard into tiles, chooses each
// tile's form from its analysis, and writes its payload.
namespace sharded::detail::native {
namespace {

/// Packing rows greedily is sequential, so the shard is first divided into sections that one warp
/// each packs alone. This is a section's rows plus entries. Only its last tile is left underfull:
/// about one in 64.
constexpr std::size_t section_items = std::size_t{1} << 16U;
constexpr unsigned cut_warps = 4;  ///< Of a block.

/// The first number in `[low, high)` for which the monotone `holds`, or `high`. A whole warp calls
/// it, and each step tries a number for each lane.
template <class Predicate>
__device__ unsigned first_where(unsigned low, unsigned high, const Predicate& holds) {
  while (low < high) {
    const unsigned stride = (high - low + warp_lanes - 1) / warp_lanes;
    const unsigned tried = low + (threadIdx.x * stride);
    const auto failed =
        static_cast<unsigned>(__popc(__ballot_sync(~0U, tried < high && !holds(tried))));
    high = ::min(high, low + (failed * stride));
    low = failed != 0 ? low + ((failed - 1) * stride) + 1 : high;
  }
  return low;
}

struct tile_cutter {
  unsigned rows;
  const std::int32_t* offsets;
  /// The values in a cache line, and how far into one the first lies.
  unsigned line_entries;
  unsigned phase;
  /// Null when only counting.
  tile* tiles = nullptr;
  long_row* long_rows = nullptr;

  /// Advances `at` past the section's tiles.
  __device__ void cut(std::size_t section, cut_counts& at) const {
    const unsigned end = first_row_of(section + 1);
    for (unsigned row = first_row_of(section); row < end;) {
      if (offset(row + 1) - offset(row) > tile_entries) {
        cut_long_row(row++, at);
        continue;
      }
      const unsigned first = start_of(row);
      const unsigned next = first_where(row + 1, ::min(end, row + tile_rows), [&](unsigned last) {
        return offset(last + 1) - first > tile_entries;
      });
      emit(at, tile::spanning(first, offset(next) - first, static_cast<int>(row), next - row));
      row = next;
    }
  }

 private:
  [[nodiscard]] __device__ unsigned offset(unsigned row) const {
    return static_cast<unsigned>(offsets[row]);
  }

  /// A tile starts at a cache line if it can, which saves a third of the requests for its values.
  /// The entries that this adds belong to none of its rows.
  [[nodiscard]] __device__ unsigned start_of(unsigned row) const {
    const unsigned first = offset(row);
    const unsigned added = (first + phase) % line_entries;
    const bool fits = added <= first && offset(row + 1) - first + added <= tile_entries;
    return fits ? first - added : first;
  }

  [[nodiscard]] __device__ unsigned first_row_of(std::size_t section) const {
    return first_where(0, rows, [&](unsigned row) {
      return std::size_t{offset(row)} + row >= section * section_items;
    });
  }

  __device__ void emit(cut_counts& at, const tile& made) const {
    if (tiles != nullptr && threadIdx.x == 0) {
      tiles[at.tiles] = made;
    }
    ++at.tiles;
  }

  __device__ void cut_long_row(unsigned row, cut_counts& at) const {
    const unsigned first_partial = at.partials;
    const unsigned end = offset(row + 1);
    for (unsigned first = offset(row); first < end; first += chunk_entries) {
      emit(at, tile::spanning(first, ::min(chunk_entries, end - first),
                              static_cast<int>(~at.partials++), 1));
    }
    if (long_rows != nullptr && threadIdx.x == 0) {
      long_rows[at.long_rows] = {row, first_partial, at.partials - first_partial};
    }
    ++at.long_rows;
  }
};

/// Counts each section's tiles into `counts`, or writes them where `counts` says.
__global__ void cut_sections(const tile_cutter cutter, unsigned sections, cut_counts* counts) {
  const unsigned section = blockIdx.x * cut_warps + threadIdx.y;
  if (section < sections) {
    cut_counts at = cutter.tiles == nullptr ? cut_counts() : counts[section];
    cutter.cut(section, at);
    if (cutter.tiles == nullptr && threadIdx.x == 0) {
      counts[section] = at;
    }
  }
}

/// Counts, unless the plan has room for its tiles.
void launch_cut(const plan_steps& steps, const tiling& plan, const buffer<cut_counts>& counts,
                std::size_t value_bytes) {
  constexpr std::size_t line_bytes = 128;
  const shard_matrix& shard = steps.shard();
  const auto sections = static_cast<unsigned>(counts.size());
  const std::size_t into_line = reinterpret_cast<std::uintptr_t>(shard.values.data) % line_bytes;
  const tile_cutter cutter{.rows = static_cast<unsigned>(shard.rows),
                           .offsets = steps.offsets(),
                           .line_entries = static_cast<unsigned>(line_bytes / value_bytes),
                           .phase = static_cast<unsigned>(into_line / value_bytes),
                           .tiles = plan.tiles.data(),
                           .long_rows = plan.long_rows.data()};
  steps.launch(
      {counts.memory(), plan.tiles.memory(), plan.long_rows.memory()}, [&](native_stream on) {
        cut_sections<<<static_cast<unsigned>(ceil_div(sections, cut_warps)),
                       dim3(warp_lanes, cut_warps), 0, on>>>(cutter, sections, counts.data());
      });
}

/// Narrow columns have a fixed size, which an emptier tile would not repay.
constexpr unsigned min_narrow_entries = tile_entries * 3 / 4;

struct payload_layout {
  tile_form form;
  tile_header header;
  unsigned staged_bytes;

  __device__ payload_layout(const tile& of, const tile_analysis::counts& found, tile_form as)
      : form(as) {
    const bool patterned = as == tile_form::patterned;
    const std::size_t row_bytes = patterned ? sizeof(pattern_row) : sizeof(std::uint16_t);
    const std::size_t list_at = sizeof(tile_header) + (of.rows() + 1) * row_bytes;
    const std::size_t patterns_at = round_up(
        list_at + (found.subwarp_rows + found.warp_rows) * sizeof(std::uint16_t), sizeof(int));
    header = {static_cast<std::uint16_t>(found.subwarp_rows),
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
                                                             const tile_analysis::counts& found) {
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
                                                  const tile_analysis::counts& found) {
  return !of.is_chunk() && found.subwarp_rows + found.warp_rows + found.unsorted_rows == 0 &&
         4 * found.spread_entries > 3 * of.entries();
}

/// A block's threads write one payload together.
struct payload_writer {
  const tile& of;
  const payload_layout& layout;
  tile_analysis& analysis;
  std::byte* payload;

  __device__ void write() const {
    // The counts become cursors into the row list.
    __syncthreads();
    if (threadIdx.x == 0) {
      *at<tile_header>(0) = layout.header;
      analysis.found.subwarp_rows = 0;
      analysis.found.warp_rows = layout.header.subwarp_rows;
    }
    __syncthreads();
    for (unsigned row = threadIdx.x; row <= of.rows(); row += tile_threads) {
      if (layout.form == tile_form::patterned) {
        write_pattern_row(row);
      } else {
        at<std::uint16_t>(sizeof(tile_header))[row] = analysis.offsets[row];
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
      entry = pattern_row::of(analysis.offsets[row], 0, 0);
      return;
    }
    const unsigned pattern = analysis.patterns[analysis.leaders[row]];
    entry = pattern_row::of(analysis.offsets[row], pattern, analysis.shift(row));
    for (unsigned k = 0; analysis.leaders[row] == row && k < analysis.length(row); ++k) {
      at<int>(layout.header.patterns_at)[pattern + k] = analysis.unshifted(row, k);
    }
  }

  __device__ void list_if_long(unsigned row) const {
    if (analysis.length(row) > max_sequential_row) {
      unsigned* const cursor = analysis.length(row) > max_subwarp_row
                                   ? &analysis.found.warp_rows
                                   : &analysis.found.subwarp_rows;
      at<std::uint16_t>(layout.header.list_at)[atomicAdd(cursor, 1U)] =
          static_cast<std::uint16_t>(row);
    }
  }

  __device__ void write_narrow_columns(narrow_columns& narrow) const {
    const bool banded = layout.form == tile_form::banded;
    const auto base = [&](int window) {
      return banded ? analysis.found.lowest_column
                    : analysis.windows[window] - (window << narrow_columns::window_bits);
    };
    if (threadIdx.x < warp_lanes) {
      narrow.bases[threadIdx.x] = base(static_cast<int>(threadIdx.x));
    }
    for (unsigned i = 0; i < thread_entries; ++i) {
      const int column = analysis.columns[::min(threadIdx.x + i * tile_threads, of.entries() - 1)];
      narrow.codes[threadIdx.x][i] =
          static_cast<std::uint16_t>(column - base(banded ? 0 : analysis.window_of(column)));
    }
  }
};

/// Gives each tile its form and its place among the payloads.
__global__ void __launch_bounds__(tile_threads)
    measure_tiles(const shard_indices shard, tile* tiles, tile_totals* totals) {
  __shared__ tile_analysis analysis;
  const tile own = tiles[blockIdx.x];
  analysis.analyze(own, shard);
  if (threadIdx.x == 0) {
    constexpr unsigned unit = sizeof(payload_unit);
    const payload_layout layout = choose_layout(own, analysis.found);
    const bool patterned = layout.form == tile_form::patterned;
    const bool skewed = !patterned && 2 * analysis.found.in_rows_of_4 > own.entries();
    const bool scattered = layout.form == tile_form::wide && is_scattered(own, analysis.found);
    tiles[blockIdx.x] = own.stored_as(layout.form, skewed, scattered, layout.staged_bytes / unit,
                                      atomicAdd(&totals->payload_units, layout.bytes() / unit));
    if (!is_narrow(layout.form)) {
      atomicAdd(patterned ? &totals->patterned_entries : &totals->wide_entries, own.entries());
    }
    if (scattered) {
      atomicAdd(&totals->scattered_entries, own.entries());
      atomicAdd(&totals->scattered_rows, own.rows());
      atomicAdd(&totals->scattered_units, layout.bytes() / unit);
    }
  }
}

/// Analyzing again costs less than keeping every tile's analysis in memory.
__global__ void __launch_bounds__(tile_threads)
    encode_tiles(const shard_indices shard, const tile* tiles, payload_unit* payloads) {
  __shared__ tile_analysis analysis;
  const tile own = tiles[blockIdx.x];
  analysis.analyze(own, shard);
  const payload_layout layout(own, analysis.found, own.form());
  payload_writer{own, layout, analysis, reinterpret_cast<std::byte*>(payloads + own.payload)}
      .write();
}

shard_indices indices_of(const plan_steps& steps) noexcept {
  return {steps.offsets(), steps.colinds(), static_cast<unsigned>(steps.shard().cols)};
}

}  // namespace

tiling_builder::tiling_builder(const shard_matrix& shard, std::size_t value_bytes,
                               const origin& from)
    : shard_(shard), value_bytes_(value_bytes), from_(from) {
  const plan_steps steps(shard_, from_);
  counts_ = steps.allocate<cut_counts>(ceil_div(shard.rows + shard.nnz, section_items));
  launch_cut(steps, plan_, counts_, value_bytes_);
}

void tiling_builder::measure() {
  const plan_steps steps(shard_, from_);
  std::vector<cut_counts> starts(counts_.size() + 1);
  counts_.download(std::span(starts).subspan(1), from_);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  counts_.upload(std::span(starts).first(counts_.size()), from_);
  plan_.tiles = steps.allocate<tile>(starts.back().tiles);
  plan_.long_rows = steps.allocate<long_row>(starts.back().long_rows);
  plan_.partials = starts.back().partials;
  launch_cut(steps, plan_, counts_, value_bytes_);
  totals_ = steps.allocate<tile_totals>(1);
  steps.launch({plan_.tiles.memory(), totals_.memory()}, [&](native_stream on) {
    static_cast<void>(cudaMemsetAsync(totals_.data(), 0, sizeof(tile_totals), on));
    measure_tiles<<<starts.back().tiles, tile_threads, 0, on>>>(indices_of(steps),
                                                                plan_.tiles.data(), totals_.data());
  });
}

tiling tiling_builder::encode() && {
  const plan_steps steps(shard_, from_);
  totals_.download({&plan_.totals, 1}, from_);
  plan_.payloads = steps.allocate<payload_unit>(plan_.totals.payload_units);
  steps.launch({plan_.tiles.memory(), plan_.payloads.memory()}, [&](native_stream on) {
    // The padding is copied with the rest.
    static_cast<void>(cudaMemsetAsync(plan_.payloads.data(), 0, plan_.payloads.memory().bytes, on));
    encode_tiles<<<static_cast<unsigned>(plan_.tiles.size()), tile_threads, 0, on>>>(
        indices_of(steps), plan_.tiles.data(), plan_.payloads.data());
  });
  return std::move(plan_);
}

}  // namespace sharded::detail::native
