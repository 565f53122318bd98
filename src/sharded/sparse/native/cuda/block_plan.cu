#include <sharded/array/buffer.hpp>
#include <sharded/kernels/entries.hpp>
#include <sharded/sparse/native/cuda/block_kernels.cuh>
#include <sharded/sparse/native/cuda/gpu_plan.hpp>

#include <algorithm>
#include <climits>

namespace sharded::detail::native {
namespace {

/// How many columns the first entries of some rows span.
struct sample_span {
  static constexpr std::size_t samples = 127;

  const std::int32_t* offsets;
  const std::int32_t* colinds;
  std::size_t rows;
  std::int32_t* spans;

  SHARDED_FN void operator()(std::size_t i) const {
    // Golden-ratio steps, which cannot all land on the faces of a grid.
    const std::size_t row = (((i + 1) * 2654435769U) & 0xFFFFFFFFU) * rows >> 32U;
    const std::int32_t length = std::min(offsets[row + 1] - offsets[row], int{max_sequential_row});
    std::int32_t low = INT_MAX;
    std::int32_t high = 0;
    for (std::int32_t k = 0; k < length; ++k) {
      low = std::min(low, colinds[offsets[row] + k]);
      high = std::max(high, colinds[offsets[row] + k]);
    }
    spans[i] = length == 0 ? 0 : high - low;
  }
};

std::size_t measure_plane_rows(const shard_matrix& shard, const origin& from) {
  const buffer<std::int32_t> spans(shard.home, sample_span::samples, from);
  const sample_span body{shard.offsets.as<const std::int32_t>(),
                         shard.colinds.as<const std::int32_t>(), shard.rows, spans.data()};
  batch work(stream_access::group(shard.home), from);
  work.add(shard.home, make_index_entries(spans.size(), body))
      .named("plan product")
      .reads(shard.offsets)
      .reads(shard.colinds)
      .writes(spans.memory());
  work.run(blocking::no);
  std::vector<std::int32_t> host(spans.size());
  spans.download(host, from);
  return plane_rows_of(std::move(host));
}

/// The launches of one SpMM. The longest runs go first.
template <sparse_value T>
struct block_launch {
  block_product<T> product;
  const entry_run* runs;
  unsigned warp_runs;
  unsigned team_runs;
  const long_row* long_rows;
  std::size_t long_row_count;
  std::size_t plane_rows;

  void operator()(const device_launch& at) const {
    constexpr int full = 16 / sizeof(T);
    const product_shape& shape = product.shape;
    const bool packed = (shape.width | shape.x_stride | shape.y_stride) % full == 0 &&
                        (reinterpret_cast<std::uintptr_t>(product.with.x) |
                         reinterpret_cast<std::uintptr_t>(product.with.y)) %
                                16 ==
                            0;
    if (!packed) {
      launch<1, 8, 2>(at);
    } else if (shape.width <= std::size_t{4} * full) {
      launch<full, 4, 1>(at);
    } else {
      launch<full, 8, 2>(at);
    }
    device::for_each_index(at, long_row_count * shape.width, fold_chunks<T>{product, long_rows});
  }

  template <int Width, int Across, int Packs>
  void launch(const device_launch& at) const {
    constexpr std::size_t narrow = std::size_t{Width} * Across;
    constexpr std::size_t wide = narrow * Packs;
    over_panels(sum_warp_runs<T, Width, Across>, at,
                ceil_div(warp_runs, block_threads / (quarters * Across)), narrow, runs, warp_runs);
    over_panels(sum_team_runs<T, Width, Across * Packs>, at,
                ceil_div(team_runs, block_threads / (Across * Packs)), wide, runs + warp_runs,
                team_runs);

    const std::size_t rows = product.matrix.rows;
    const block_order order = order_blocks(rows, block_threads / Across, plane_rows,
                                           std::min(wide, product.shape.width) * sizeof(T));
    over_panels(sum_short_rows<T, Width, Across, Packs>, at, order.turns(), wide, order,
                lookahead_in(order, block_threads / Across));
  }

  /// Far enough to cover the latency of memory. In strips, the rows that come soon are a plane on.
  [[nodiscard]] lookahead lookahead_in(const block_order& order, std::size_t block_rows) const {
    constexpr std::size_t entries = std::size_t{1} << 17U;
    const std::size_t rows = product.matrix.rows;
    if (order.planes == 1) {
      return {.rows = entries * rows / std::max(product.nnz, rows), .entries = entries};
    }
    const std::size_t plane = order.plane_blocks * block_rows;
    return {.rows = plane, .entries = plane * product.nnz / rows};
  }

  template <class Kernel, class... Arguments>
  void over_panels(Kernel kernel, const device_launch& at, std::size_t blocks, std::size_t panel,
                   const Arguments&... arguments) const {
    constexpr std::size_t max_panels = 65535;
    block_product<T> part = product;
    for (; blocks != 0 && part.first_column < part.shape.width;
         part.first_column += max_panels * panel) {
      const std::size_t panels = ceil_div(part.shape.width - part.first_column, panel);
      const dim3 grid(static_cast<unsigned>(blocks),
                      static_cast<unsigned>(std::min(panels, max_panels)));
      kernel<<<grid, block_threads, 0, at.stream>>>(part, arguments...);
    }
  }
};

template <sparse_value T>
class block_plan final : public product_plan<T> {
 public:
  block_plan(const plan_request& request, const row_lists& lists)
      : runs_(request.shard.home, lists.runs.size(), request.from),
        long_rows_(request.shard.home, lists.long_rows.size(), request.from),
        partials_(request.shard.home,
                  checked_bytes(request.from.label, lists.partials, request.shape.width),
                  request.from),
        launch_{.product = {.matrix = view_of<T>(request.shard),
                            .nnz = request.shard.nnz,
                            .shape = request.shape,
                            .with = {},
                            .partials = partials_.data(),
                            .first_column = 0},
                .runs = runs_.data(),
                .warp_runs = static_cast<unsigned>(lists.warp_runs),
                .team_runs = static_cast<unsigned>(lists.runs.size() - lists.warp_runs),
                .long_rows = long_rows_.data(),
                .long_row_count = long_rows_.size(),
                .plane_rows = measure_plane_rows(request.shard, request.from)} {
    runs_.upload(lists.runs, request.from);
    long_rows_.upload(lists.long_rows, request.from);
  }

  void multiply(step& work, const product_arguments<T>& arguments) override {
    block_launch<T> launch = launch_;
    launch.product.with = arguments;
    work.runs({.device = launch})
        .reads(runs_.memory())
        .reads(long_rows_.memory())
        .writes(partials_.memory());
  }

  [[nodiscard]] std::size_t index_bytes() const noexcept override {
    return ((launch_.product.matrix.rows + 1 + launch_.product.nnz) * sizeof(std::int32_t)) +
           runs_.memory().bytes + long_rows_.memory().bytes;
  }

 private:
  buffer<entry_run> runs_;
  buffer<long_row> long_rows_;
  buffer<T> partials_;
  block_launch<T> launch_;
};

}  // namespace

template <sparse_value T>
std::unique_ptr<product_plan<T>> make_block_plan(const plan_request& request) {
  return std::make_unique<block_plan<T>>(request, list_rows(request.shard.host_offsets));
}

template std::unique_ptr<product_plan<float>> make_block_plan(const plan_request&);
template std::unique_ptr<product_plan<double>> make_block_plan(const plan_request&);

}  // namespace sharded::detail::native
