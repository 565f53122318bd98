#include <sharded/detail/core/checks.hpp>

#include "sparse/native/cuda/cut.cuh"
#include "sparse/native/cuda/encode.cuh"
#include "sparse/native/cuda/plan_steps.cuh"
#include "sparse/native/cuda/tiling.cuh"

#include <numeric>
#include <span>
#include <vector>

namespace sharded::detail::native {
namespace {

/// Counts each section's tiles into `counts`, or writes them where `counts` says.
__global__ void cut_sections(const tile_cutter cutter, unsigned sections, cut_counts* counts) {
  const unsigned section = blockIdx.x * cut_threads + threadIdx.x;
  if (section < sections) {
    cut_counts at = cutter.tiles == nullptr ? cut_counts() : counts[section];
    cutter.cut(section, at);
    counts[section] = at;
  }
}

/// Gives each tile its form and its room among the payloads.
__global__ void __launch_bounds__(tile_threads)
    measure_tiles(const shard_indices shard, tile* tiles, tile_totals* totals) {
  __shared__ tile_survey survey;
  const tile own = tiles[blockIdx.x];
  survey.take(own, shard);
  if (threadIdx.x == 0) {
    constexpr unsigned unit = sizeof(payload_unit);
    const payload_layout layout = choose_layout(own, survey.found);
    const bool patterned = layout.form == tile_form::patterned;
    const bool skewed = !patterned && 2 * survey.found.in_rows_of_4 > own.entries();
    const bool scattered = layout.form == tile_form::wide && is_scattered(own, survey.found);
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

/// Surveying again costs less than keeping every tile's survey in memory.
__global__ void __launch_bounds__(tile_threads)
    encode_tiles(const shard_indices shard, const tile* tiles, payload_unit* payloads) {
  __shared__ tile_survey survey;
  const tile own = tiles[blockIdx.x];
  survey.take(own, shard);
  const payload_layout layout(own, survey.found, own.form());
  payload_writer{own, layout, survey, reinterpret_cast<std::byte*>(payloads + own.payload)}.write();
}

void cut(const plan_steps& steps, tiling& plan, std::size_t value_bytes) {
  constexpr std::size_t line_bytes = 128;
  const shard_matrix& shard = steps.shard();
  const auto sections = static_cast<unsigned>(ceil_div(shard.rows + shard.nnz, section_items));
  const auto blocks = static_cast<unsigned>(ceil_div(sections, cut_threads));
  const auto counts = steps.allocate<cut_counts>(sections);
  const std::size_t into_line = reinterpret_cast<std::uintptr_t>(shard.values.data) % line_bytes;
  tile_cutter cutter{.rows = static_cast<unsigned>(shard.rows),
                     .offsets = steps.offsets(),
                     .line_entries = static_cast<unsigned>(line_bytes / value_bytes),
                     .phase = static_cast<unsigned>(into_line / value_bytes)};
  const auto launch = [&](native_stream on) {
    cut_sections<<<blocks, cut_threads, 0, on>>>(cutter, sections, counts.data());
  };
  steps.launch({counts.memory()}, launch);

  std::vector<cut_counts> starts(sections + 1);
  counts.download(std::span(starts).subspan(1), steps.from());
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  counts.upload(std::span(starts).first(sections), steps.from());
  plan.tiles = steps.allocate<tile>(starts.back().tiles);
  plan.long_rows = steps.allocate<long_row>(starts.back().long_rows);
  plan.partials = starts.back().partials;
  cutter.tiles = plan.tiles.data();
  cutter.long_rows = plan.long_rows.data();
  steps.launch({counts.memory(), plan.tiles.memory(), plan.long_rows.memory()}, launch);
}

void encode(const plan_steps& steps, tiling& plan) {
  const auto blocks = static_cast<unsigned>(plan.tiles.size());
  const shard_indices indices{steps.offsets(), steps.colinds(),
                              static_cast<unsigned>(steps.shard().cols)};
  const auto tally = steps.allocate<tile_totals>(1);
  tally.upload({&plan.totals, 1}, steps.from());
  steps.launch({plan.tiles.memory(), tally.memory()}, [&](native_stream on) {
    measure_tiles<<<blocks, tile_threads, 0, on>>>(indices, plan.tiles.data(), tally.data());
  });
  tally.download({&plan.totals, 1}, steps.from());
  plan.payloads = steps.allocate<payload_unit>(plan.totals.payload_units);
  steps.launch({plan.tiles.memory(), plan.payloads.memory()}, [&](native_stream on) {
    // The padding is copied with the rest.
    static_cast<void>(cudaMemsetAsync(plan.payloads.data(), 0, plan.payloads.memory().bytes, on));
    encode_tiles<<<blocks, tile_threads, 0, on>>>(indices, plan.tiles.data(), plan.payloads.data());
  });
}

}  // namespace

tiling make_tiling(const shard_matrix& shard, std::size_t value_bytes, const origin& from) {
  const plan_steps steps(shard, from);
  tiling plan;
  cut(steps, plan, value_bytes);
  encode(steps, plan);
  return plan;
}

}  // namespace sharded::detail::native
