#include <sharded/detail/core/checks.hpp>

#include "array/buffer.hpp"
#include "core/element_types.hpp"
#include "runtime/group_state.hpp"
#include "sparse/engine.hpp"
#include "sparse/native/cuda/plan_steps.cuh"
#include "sparse/native/cuda/product_kernels.cuh"
#include "sparse/native/cuda/tiling.cuh"
#include "sparse/native/native_engine.hpp"
#include "sparse/native/schedule.hpp"

#include <cstddef>

// The plan of an SpMV on a GPU. It tiles the shard, searches it for hot columns if a table of them
// might pay, and settles how the kernels are launched.
namespace sharded::detail::native {
namespace {

/// A shard's most used columns.
struct hot_columns {
  buffer<column_pair> pairs{};  ///< For each bucket.
  std::size_t entries = 0;      ///< In those columns.
};

constexpr unsigned search_threads = 256;

/// A column under its count, so that the greatest is the most used. Zero is none.
using ranked_column = unsigned long long;  // NOLINT(*-runtime-int): as `atomicMax` takes it.

[[nodiscard]] __device__ std::size_t thread_index() {
  return (std::size_t{blockIdx.x} * search_threads) + threadIdx.x;
}

__global__ void count_columns(const std::int32_t* colinds, std::size_t nnz, unsigned* counts) {
  if (const std::size_t k = thread_index(); k < nnz) {
    atomicAdd(counts + colinds[k], 1U);
  }
}

/// Whichever column loses the contest for its bucket's first place enters that for the second.
/// Unused columns take part too, so that a bucket's tags are always of its own columns.
__global__ void rank_columns(const unsigned* counts, std::size_t cols, const column_hash hash,
                             ranked_column* ranks) {
  if (const std::size_t column = thread_index(); column < cols) {
    ranked_column* const places =
        ranks + (std::size_t{2} * hash.bucket(static_cast<std::int32_t>(column)));
    const ranked_column own = ranked_column{counts[column] + 1} << 32U | column;
    atomicMax(places + 1, ::min(own, atomicMax(places, own)));
  }
}

__global__ void pair_columns(const ranked_column* ranks, unsigned buckets, column_pair* pairs,
                             unsigned* entries) {
  if (const std::size_t bucket = thread_index(); bucket < buckets) {
    const ranked_column first = ranks[2 * bucket];
    const ranked_column second = ranks[(2 * bucket) + 1];
    const auto count = [](ranked_column rank) {
      return rank == 0 ? 0 : static_cast<unsigned>(rank >> 32U) - 1;
    };
    pairs[bucket] = {static_cast<std::int32_t>(first),
                     static_cast<std::int32_t>(second == 0 ? first : second)};
    atomicAdd(entries, count(first) + count(second));
  }
}

/// Counts on the device, with four bytes of scratch for each column. Blocks.
[[nodiscard]] hot_columns find_hot_columns(const shard_matrix& shard, const column_hash& hash,
                                           const origin& from) {
  const plan_steps steps(shard, from);
  hot_columns hot{.pairs = steps.allocate<column_pair>(hash.buckets())};
  const auto counts = steps.allocate<unsigned>(shard.cols);
  const auto ranks = steps.allocate<ranked_column>(2 * hot.pairs.size());
  const auto total = steps.allocate<unsigned>(1);
  const auto blocks = [](std::size_t threads) {
    return static_cast<unsigned>(ceil_div(threads, search_threads));
  };
  steps.launch({counts.memory(), ranks.memory(), total.memory(), hot.pairs.memory()},
               [&](native_stream on) {
                 for (const region& zeroed : {counts.memory(), ranks.memory(), total.memory()}) {
                   // The backend reports a failure, from the last error.
                   static_cast<void>(cudaMemsetAsync(zeroed.data, 0, zeroed.bytes, on));
                 }
                 count_columns<<<blocks(shard.nnz), search_threads, 0, on>>>(
                     steps.colinds(), shard.nnz, counts.data());
                 rank_columns<<<blocks(shard.cols), search_threads, 0, on>>>(
                     counts.data(), shard.cols, hash, ranks.data());
                 pair_columns<<<blocks(hash.buckets()), search_threads, 0, on>>>(
                     ranks.data(), hash.buckets(), hot.pairs.data(), total.data());
               });
  unsigned entries = 0;
  total.download({&entries, 1}, from);
  hot.entries = entries;
  return hot;
}

/// Of the current device. The backend reports a failure, from the last error.
std::size_t attribute(cudaDeviceAttr which) {
  int device = 0;
  int value = 0;
  static_cast<void>(cudaGetDevice(&device));
  static_cast<void>(cudaDeviceGetAttribute(&value, which, device));
  return static_cast<std::size_t>(value);
}

template <sparse_value T>
class gpu_plan final : public product_plan<T> {
 public:
  gpu_plan(const shard_matrix& shard, std::optional<std::size_t> l2_bytes, const origin& from)
      : unfinished_(planning{shard, l2_bytes, from, tiling_builder(shard, sizeof(T), from)}) {}

  [[nodiscard]] bool continue_planning() override {
    if (!unfinished_) {
      return false;
    }
    auto& [shard, l2_bytes, from, builder, stages] = *unfinished_;
    if (++stages == 1) {
      builder.measure();
    } else if (stages == 2) {
      tiling_ = std::move(builder).encode();
    } else {
      finish(shard, l2_bytes, from);
      unfinished_.reset();
    }
    return unfinished_.has_value();
  }

  void multiply(step& work, const product_arguments<T>& arguments) override {
    product_launch<T> launch = launch_;
    launch.product.with = kernel_arguments<T>::of(arguments);
    work.runs({.device = launch})
        .reads(tiling_.tiles.memory())
        .reads(tiling_.payloads.memory())
        .reads(tiling_.long_rows.memory())
        .reads(hot_pairs_.memory())
        .writes(partials_.memory())
        .writes(carried_.memory());
  }

  [[nodiscard]] std::size_t overhead_bytes() const noexcept override {
    const tile_totals& totals = tiling_.totals;
    const std::size_t tiles = tiling_.tiles.memory().bytes;
    // Each carried sum is written, and then read.
    const std::size_t extra_pass = tiles + (totals.scattered_units * sizeof(payload_unit)) +
                                   (totals.scattered_entries * (sizeof(std::int32_t) + sizeof(T))) +
                                   (2 * sizeof(T) * totals.scattered_rows);
    return tiling_.bytes() + hot_pairs_.memory().bytes +
           (totals.wide_entries * sizeof(std::int32_t)) + ((launch_.passes - 1) * extra_pass);
  }

 private:
  struct planning {
    shard_matrix shard;
    std::optional<std::size_t> l2_bytes;
    origin from;
    tiling_builder builder;
    unsigned stages = 0;
  };

  void finish(const shard_matrix& shard, std::optional<std::size_t> l2_bytes, const origin& from) {
    partials_ = buffer<T>(shard.home, tiling_.partials, from);
    launch_ = {.product = {.tiles = tiling_.tiles.data(),
                           .tile_count = static_cast<unsigned>(tiling_.tiles.size()),
                           .entries = static_cast<unsigned>(shard.nnz),
                           .payloads = tiling_.payloads.data(),
                           .colinds = shard.colinds.as<const std::int32_t>(),
                           .values = shard.values.as<const T>(),
                           .partials = partials_.data(),
                           .with = {}},
               .long_rows = tiling_.long_rows.data(),
               .long_row_count = static_cast<unsigned>(tiling_.long_rows.size())};
    gpu_limits gpu = ready_device(shard, from);
    gpu.l2_bytes = l2_bytes.value_or(gpu.l2_bytes);
    schedule(shard, gpu, from);
  }

  /// Also waits for the tiling, which a kernel that starts early reads without waiting.
  gpu_limits ready_device(const shard_matrix& shard, const origin& from) {
    gpu_limits gpu;
    const std::span<const place> places = internals::group(shard.home).backend().places();
    // As a task, it runs with the shard's device current and has its status checked.
    const auto ready = [&](const device_launch& at) {
      gpu = {.sms = at.sm_count,
             .l2_bytes = attribute(cudaDevAttrL2CacheSize),
             .block_shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)};
      product_launch<T>::allow_shared_memory(gpu.block_shared_bytes);
      launch_.when = start_for(compiled_for(streaming_product<T>), places);
    };
    batch work(internals::group(shard.home), from);
    work.add(shard.home, {.device = ready}).named("plan product");
    work.run(blocking::yes);
    return gpu;
  }

  void schedule(const shard_matrix& shard, const gpu_limits& gpu, const origin& from) {
    const shard_profile profile{.value_bytes = sizeof(T),
                                .rows = shard.rows,
                                .cols = shard.cols,
                                .entries = shard.nnz,
                                .tiles = tiling_.tiles.size(),
                                .tiling_bytes = tiling_.bytes(),
                                .wide_entries = tiling_.totals.wide_entries,
                                .patterned_entries = tiling_.totals.patterned_entries,
                                .scattered_entries = tiling_.totals.scattered_entries};
    launch_.tile_groups = tile_groups_for(profile, gpu);
    const std::size_t buckets =
        hot_buckets_for(profile, gpu, sizeof(tile_stage<T>), hot_gather<T>::bucket_bytes);
    if (buckets != 0) {
      const column_hash hash(shard.cols, static_cast<std::uint32_t>(buckets));
      if (hot_columns hot = find_hot_columns(shard, hash, from);
          repays_table(profile, gpu, buckets, hot.entries)) {
        hot_pairs_ = std::move(hot.pairs);
        launch_.hot = {hash, hot_pairs_.data()};
        return;
      }
    }
    launch_.unit = fetch_for(profile, gpu);
    launch_.passes = passes_for(profile, gpu);
    if (launch_.passes > 1) {
      launch_.tile_groups = max_tile_groups;
      carried_ = buffer<T>(shard.home, shard.rows, from);
      launch_.pass_columns = static_cast<unsigned>(ceil_div(shard.cols, launch_.passes));
      launch_.carried = carried_.data();
    }
  }

  std::optional<planning> unfinished_;
  tiling tiling_;
  buffer<T> partials_;
  buffer<column_pair> hot_pairs_;
  buffer<T> carried_;
  product_launch<T> launch_;
};

}  // namespace

template <sparse_value T>
std::unique_ptr<product_plan<T>> make_gpu_plan(const plan_request& request,
                                               std::optional<std::size_t> l2_bytes) {
  return std::make_unique<gpu_plan<T>>(request.shard, l2_bytes, request.from);
}

SHARDED_INSTANTIATE(REAL, make_gpu_plan);

}  // namespace sharded::detail::native
