#include "core/element_types.hpp"
#include "sparse/native/cuda/gpu_plan.hpp"
#include "sparse/native/cuda/hot_survey.cuh"
#include "sparse/native/cuda/product_launch.cuh"
#include "sparse/native/cuda/tiling.cuh"

namespace sharded::detail::native {
namespace {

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
      : tiling_(make_tiling(shard, sizeof(T), from)),
        partials_(shard.home, tiling_.partials, from),
        launch_{.product = {.tiles = tiling_.tiles.data(),
                            .tile_count = static_cast<unsigned>(tiling_.tiles.size()),
                            .entries = static_cast<unsigned>(shard.nnz),
                            .payloads = tiling_.payloads.data(),
                            .colinds = shard.colinds.as<const std::int32_t>(),
                            .values = shard.values.as<const T>(),
                            .partials = partials_.data(),
                            .with = {}},
                .long_rows = tiling_.long_rows.data(),
                .long_row_count = static_cast<unsigned>(tiling_.long_rows.size())} {
    gpu_limits gpu = ready_device(shard, from);
    gpu.l2_bytes = l2_bytes.value_or(gpu.l2_bytes);
    schedule(shard, gpu, from);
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
  /// Also waits for the tiling, which a kernel that starts early reads without waiting.
  gpu_limits ready_device(const shard_matrix& shard, const origin& from) {
    gpu_limits gpu;
    // As a task, it runs with the shard's device current and has its status checked.
    const auto ready = [&](const device_launch& at) {
      gpu = {.sms = at.sm_count,
             .l2_bytes = attribute(cudaDevAttrL2CacheSize),
             .block_shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)};
      product_launch<T>::allow_shared_memory(gpu.block_shared_bytes);
      launch_.when = earliest_start(streaming_product<T>);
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
