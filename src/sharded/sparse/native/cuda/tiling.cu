#include <sharded/core/checked.hpp>
#include <sharded/sparse/native/cuda/cut.cuh>
#include <sharded/sparse/native/cuda/encode.cuh>
#include <sharded/sparse/native/cuda/tiling.cuh>

#include <numeric>
#include <span>
#include <vector>

namespace sharded::detail::native {
namespace {

struct tile_totals {
  unsigned payload_units = 0;
  unsigned wide_entries = 0;
  unsigned patterned_entries = 0;
};

struct shard_indices {
  const std::int32_t* offsets;
  const std::int32_t* colinds;
};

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
  survey.take(own, shard.offsets, shard.colinds);
  if (threadIdx.x == 0) {
    constexpr unsigned unit = sizeof(payload_unit);
    const payload_layout layout = choose_layout(own, survey.found);
    const bool patterned = layout.form == tile_form::patterned;
    const bool skewed = !patterned && 2 * survey.found.in_rows_of_4 > own.entries();
    tiles[blockIdx.x] = own.stored_as(layout.form, skewed, layout.staged_bytes / unit,
                                      atomicAdd(&totals->payload_units, layout.bytes() / unit));
    if (!is_narrow(layout.form)) {
      atomicAdd(patterned ? &totals->patterned_entries : &totals->wide_entries, own.entries());
    }
  }
}

/// Surveying again costs less than keeping every tile's survey in memory.
__global__ void __launch_bounds__(tile_threads)
    encode_tiles(const shard_indices shard, const tile* tiles, payload_unit* payloads) {
  __shared__ tile_survey survey;
  const tile own = tiles[blockIdx.x];
  survey.take(own, shard.offsets, shard.colinds);
  const payload_layout layout(own, survey.found, own.form());
  payload_writer{own, layout, survey, reinterpret_cast<std::byte*>(payloads + own.payload)}.write();
}

class tiling_builder {
 public:
  tiling_builder(const shard_matrix& shard, const origin& from) : shard_(&shard), from_(from) {}

  void cut(tiling& plan) const {
    const auto sections =
        static_cast<unsigned>(ceil_div(shard_->rows + shard_->nnz, section_items));
    const auto blocks = static_cast<unsigned>(ceil_div(sections, cut_threads));
    const auto counts = allocate<cut_counts>(sections);
    tile_cutter cutter{.rows = static_cast<unsigned>(shard_->rows), .offsets = indices().offsets};
    const auto launch = [&](native_stream on) {
      cut_sections<<<blocks, cut_threads, 0, on>>>(cutter, sections, counts.data());
    };
    run({counts.memory()}, launch);

    std::vector<cut_counts> starts(sections + 1);
    counts.download(std::span(starts).subspan(1), from_);
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    counts.upload(std::span(starts).first(sections), from_);
    plan.tiles = allocate<tile>(starts.back().tiles);
    plan.long_rows = allocate<long_row>(starts.back().long_rows);
    plan.partials = starts.back().partials;
    cutter.tiles = plan.tiles.data();
    cutter.long_rows = plan.long_rows.data();
    run({counts.memory(), plan.tiles.memory(), plan.long_rows.memory()}, launch);
  }

  void encode(tiling& plan) const {
    const auto blocks = static_cast<unsigned>(plan.tiles.size());
    tile_totals totals;
    const auto tally = allocate<tile_totals>(1);
    tally.upload({&totals, 1}, from_);
    run({plan.tiles.memory(), tally.memory()}, [&](native_stream on) {
      measure_tiles<<<blocks, tile_threads, 0, on>>>(indices(), plan.tiles.data(), tally.data());
    });
    tally.download({&totals, 1}, from_);
    plan.wide_entries = totals.wide_entries;
    plan.patterned_entries = totals.patterned_entries;
    plan.payloads = allocate<payload_unit>(totals.payload_units);
    run({plan.tiles.memory(), plan.payloads.memory()}, [&](native_stream on) {
      encode_tiles<<<blocks, tile_threads, 0, on>>>(indices(), plan.tiles.data(),
                                                    plan.payloads.data());
    });
  }

 private:
  [[nodiscard]] shard_indices indices() const {
    return {shard_->offsets.as<const std::int32_t>(), shard_->colinds.as<const std::int32_t>()};
  }

  template <class T>
  [[nodiscard]] buffer<T> allocate(std::size_t count) const {
    return {shard_->home, count, from_};
  }

  template <class Launch>
  void run(std::initializer_list<region> updated, const Launch& launch) const {
    batch work(stream_access::group(shard_->home), from_);
    work.add(shard_->home, {.device = [&](const device_launch& at) { launch(at.stream); }})
        .named("plan spmv")
        .reads(shard_->offsets)
        .reads(shard_->colinds)
        .uses(updated, access_mode::update);
    work.run(blocking::no);
  }

  const shard_matrix* shard_;
  origin from_;
};

}  // namespace

tiling make_tiling(const shard_matrix& shard, const origin& from) {
  const tiling_builder builder(shard, from);
  tiling plan;
  builder.cut(plan);
  builder.encode(plan);
  return plan;
}

}  // namespace sharded::detail::native
