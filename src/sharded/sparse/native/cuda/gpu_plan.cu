#include <sharded/core/checked.hpp>
#include <sharded/sparse/native/cuda/gpu_plan.hpp>
#include <sharded/sparse/native/cuda/product_kernels.cuh>
#include <sharded/sparse/native/cuda/tiling.cuh>

namespace sharded::detail::native {
namespace {

/// Shared memory is carved out of the L1 cache. Where the gathers range too widely for 16 bits,
/// more cache is worth more than more crews.
constexpr unsigned wide_crews = 5;

/// Each crew takes eight tiles a round. Longer runs reuse more of x, and shorter ones even the
/// load.
constexpr unsigned round_steps_log2 = 3;

/// The launches of one product.
template <sparse_value T>
struct product_launch {
  tiled_product<T> product;
  const long_row* long_rows;
  unsigned long_row_count;
  /// Of the resident kernel, or zero if the shard is best streamed.
  unsigned crews;

  void operator()(const device_launch& at) const {
    // A shard that fits on the SMs all at once has no next tile to load early.
    if (crews == 0 || product.tile_count <= at.sm_count * streaming_blocks) {
      streaming_product<<<product.tile_count, tile_threads, 0, at.stream>>>(product);
    } else {
      resident_product<<<static_cast<unsigned>(at.sm_count), dim3(tile_threads, crews),
                         crews * sizeof(tile_stage<T>), at.stream>>>(
          product, tile_rounds(product.tile_count, at.sm_count * crews, round_steps_log2));
    }
    if (long_row_count != 0) {
      const auto blocks =
          static_cast<unsigned>(ceil_div(long_row_count, tile_threads / warp_lanes));
      fold_long_rows<<<blocks, tile_threads, 0, at.stream>>>(long_rows, long_row_count,
                                                             product.partials, product.with);
    }
  }
};

unsigned crews_for(const tiling& tiles, std::size_t entries) {
  if (2 * tiles.patterned_entries > entries) {
    return 0;
  }
  return 2 * tiles.wide_entries > entries ? wide_crews : max_crews;
}

template <sparse_value T>
class gpu_plan final : public product_plan<T> {
 public:
  gpu_plan(const shard_matrix& shard, const origin& from)
      : tiling_(make_tiling(shard, from)),
        partials_(shard.home, tiling_.partials, from),
        launch_{.product = {.tiles = tiling_.tiles.data(),
                            .tile_count = static_cast<unsigned>(tiling_.tiles.size()),
                            .payloads = tiling_.payloads.data(),
                            .colinds = shard.colinds.as<const std::int32_t>(),
                            .values = shard.values.as<const T>(),
                            .partials = partials_.data(),
                            .with = {}},
                .long_rows = tiling_.long_rows.data(),
                .long_row_count = static_cast<unsigned>(tiling_.long_rows.size()),
                .crews = crews_for(tiling_, shard.nnz)} {
    // As a task, it runs with the shard's device current and has its status checked.
    const auto allow_stages = [](const device_launch&) {
      cudaFuncSetAttribute(resident_product<T>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           max_crews * sizeof(tile_stage<T>));
      cudaFuncSetAttribute(resident_product<T>, cudaFuncAttributePreferredSharedMemoryCarveout,
                           cudaSharedmemCarveoutMaxL1);
    };
    batch work(stream_access::group(shard.home), from);
    work.add(shard.home, {.device = allow_stages}).named("plan product");
    work.run(blocking::yes);
  }

  void multiply(step& work, const product_arguments<T>& arguments) override {
    product_launch<T> launch = launch_;
    launch.product.with = arguments;
    work.runs({.device = launch})
        .reads(tiling_.tiles.memory())
        .reads(tiling_.payloads.memory())
        .reads(tiling_.long_rows.memory())
        .writes(partials_.memory());
  }

  [[nodiscard]] std::size_t index_bytes() const noexcept override {
    return tiling_.tiles.memory().bytes + tiling_.payloads.memory().bytes +
           tiling_.long_rows.memory().bytes + (tiling_.wide_entries * sizeof(std::int32_t));
  }

 private:
  tiling tiling_;
  buffer<T> partials_;
  product_launch<T> launch_;
};

}  // namespace

template <sparse_value T>
std::unique_ptr<product_plan<T>> make_gpu_plan(const plan_request& request) {
  return std::make_unique<gpu_plan<T>>(request.shard, request.from);
}

template std::unique_ptr<product_plan<float>> make_gpu_plan(const plan_request&);
template std::unique_ptr<product_plan<double>> make_gpu_plan(const plan_request&);

}  // namespace sharded::detail::native
