#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/entries.hpp>

#include "array/buffer.hpp"
#include "core/element_types.hpp"
#include "sparse/engine.hpp"
#include "sparse/native/bricks.hpp"
#include "sparse/native/cuda/block_kernels.cuh"
#include "sparse/native/cuda/plan_steps.cuh"
#include "sparse/native/native_engine.hpp"
#include "sparse/native/row_lists.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

// The plan of an SpMM on a GPU: an analysis of the shard's rows, which products of every width
// share, and the choice of kernels for one shape.
namespace sharded::detail::native {
namespace {

/// What an SpMM needs to know of a shard. It depends on its indices alone.
struct row_analysis {
  buffer<entry_run> runs{};
  buffer<long_row> long_rows{};
  list_counts ends{};
  grid_strides strides{};
};

row_analysis list_rows(const plan_steps& steps, std::size_t rows) {
  const auto joins_previous = steps.allocate<bool>(rows);
  steps.for_each(rows, {joins_previous.memory()},
                 mark_supernodes{steps.offsets(), steps.colinds(), joins_previous.data()});
  const auto counts = steps.allocate<list_counts>(ceil_div(rows, list_section::section_rows));
  list_section list{.rows = rows,
                    .offsets = steps.offsets(),
                    .joins_previous = joins_previous.data(),
                    .sections = counts.data()};
  steps.for_each(counts.size(), {joins_previous.memory(), counts.memory()}, list);

  std::vector<list_counts> sections(counts.size());
  counts.download(sections, steps.from());
  row_analysis analysis{.ends = place_sections(sections)};
  if (analysis.ends.entries != 0) {
    counts.upload(sections, steps.from());
    analysis.runs = steps.allocate<entry_run>(analysis.ends.runs[list_counts::supernode_list]);
    analysis.long_rows = steps.allocate<long_row>(analysis.ends.long_rows);
    list.runs = analysis.runs.data();
    list.long_rows = analysis.long_rows.data();
    steps.for_each(counts.size(),
                   {joins_previous.memory(), counts.memory(), analysis.runs.memory(),
                    analysis.long_rows.memory()},
                   list);
  }
  return analysis;
}

grid_strides measure_strides(const plan_steps& steps, std::size_t rows) {
  std::array<grid_strides, sample_strides::samples> samples;
  const auto found = steps.allocate<grid_strides>(samples.size());
  steps.for_each(found.size(), {found.memory()},
                 sample_strides{rows, steps.offsets(), steps.colinds(), found.data()});
  found.download(samples, steps.from());
  return agreed_strides(samples);
}

/// Runs on the device. Blocks, because the host must learn the sizes to allocate.
[[nodiscard]] row_analysis analyze_rows(const shard_matrix& shard, const origin& from) {
  const plan_steps steps(shard, from);
  row_analysis analysis = list_rows(steps, shard.rows);
  analysis.strides = measure_strides(steps, shard.rows);
  return analysis;
}

/// The launches of one SpMM. The longest runs go first.
template <sparse_value T>
struct block_launch {
  block_product<T> product;
  const entry_run* runs;
  const long_row* long_rows;
  list_counts ends;
  grid_strides strides;
  /// So many short rows, of their mean length, fill a warp's stage.
  std::size_t staged_rows;

  void operator()(const device_launch& at) const {
    constexpr int full = 16 / sizeof(T);
    const product_shape& shape = product.shape;
    const auto starts = reinterpret_cast<std::uintptr_t>(product.with.x) |
                        reinterpret_cast<std::uintptr_t>(product.with.y);
    const bool packed = (shape.width | shape.x_stride | shape.y_stride) % full == 0 &&
                        starts % 16 == 0 && product.x_row_bytes == shape.x_stride * sizeof(T);
    if (!packed) {
      launch_wide<1>(at);
    } else if (shape.width <= std::size_t{4} * full) {
      launch_narrow<full>(at);
    } else {
      launch_wide<full>(at);
    }
    device::for_each_index(at, ends.long_rows * shape.width, fold_chunks<T>{product, long_rows});
  }

  template <int Width>
  void launch_narrow(const device_launch& at) const {
    using panel = panel_layout<T, Width, 4, 1>;
    launch_list<row_walk<panel, 4, 8, 4>, 8>(at, 0, warp_runs_end());
    launch_list<row_walk<panel, 2, 4, 4>, 9>(at, warp_runs_end(), subwarp_runs_end());
    launch_list<row_walk<panel, 1, 8, 2, max_supernode_rows>, 9>(at, subwarp_runs_end(),
                                                                 supernode_runs_end());
    launch_short_rows<panel>(at);
  }

  template <int Width>
  void launch_wide(const device_launch& at) const {
    using panel = panel_layout<T, Width, 8, 2>;
    launch_list<row_walk<panel_layout<T, Width, 4, 2>, 4, 8, 4>, 5>(at, 0, warp_runs_end());
    launch_list<row_walk<panel, 2, 4, 4>, 6>(at, warp_runs_end(), subwarp_runs_end());
    launch_list<row_walk<panel_layout<T, Width, 4, 4>, 1, 8, 2, max_supernode_rows>, 4>(
        at, subwarp_runs_end(), supernode_runs_end());
    if (Width > 1 && product.shape.width % panel::columns == 0) {
      launch_short_rows<panel_layout<T, Width, 8, 2, (Width > 1)>>(at);
    } else {
      launch_short_rows<panel>(at);
    }
  }

  [[nodiscard]] unsigned warp_runs_end() const {
    return ends.runs[list_counts::first_subwarp_list - 1];
  }
  [[nodiscard]] unsigned subwarp_runs_end() const {
    return ends.runs[list_counts::supernode_list - 1];
  }
  [[nodiscard]] unsigned supernode_runs_end() const {
    return ends.runs[list_counts::supernode_list];
  }

  /// `Blocks` of the kernel are to fit on an SM.
  template <class Walk, int Blocks>
  void launch_list(const device_launch& at, unsigned first, unsigned end) const {
    over_panels(sum_runs<Walk, Blocks>, at,
                ceil_div(end - first, block_threads / run_threads<Walk>), Walk::panel::columns,
                runs + first, end - first);
  }

  template <class Panel>
  void launch_short_rows(const device_launch& at) const {
    constexpr std::size_t at_once = warp_lanes / Panel::across;
    constexpr std::size_t most_turns = 4;
    const row_order order(
        product.matrix.rows,
        static_cast<std::uint32_t>(std::clamp(staged_rows, at_once, most_turns * at_once)), strides,
        std::min(Panel::columns, product.shape.width) * sizeof(T));
    over_panels(sum_short_rows<Panel>, at, order.blocks(), Panel::columns, order);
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

/// The sums of the chunks of a shard's long rows, for products of any width.
struct chunk_scratch : temp_buffer {};

template <sparse_value T>
class block_plan final : public product_plan<T> {
 public:
  explicit block_plan(const plan_request& request)
      : analysis_(request.shared<row_analysis>(
            [&] { return analyze_rows(request.shard, request.from); })),
        partials_(&request.shared<chunk_scratch>([] { return chunk_scratch(); })),
        partial_bytes_(checked_bytes(request.from.label, request.shape.width,
                                     analysis_.ends.partials * sizeof(T))),
        index_bytes_(request.shard.index_bytes() + analysis_.runs.memory().bytes +
                     analysis_.long_rows.memory().bytes -
                     (analysis_.ends.repeated_entries * sizeof(std::int32_t))),
        launch_{.product = {.matrix = view_of<T>(request.shard),
                            .entries = static_cast<int>(request.shard.nnz),
                            .shape = request.shape,
                            .with = {},
                            .partials = nullptr,
                            .first_column = 0,
                            .x_row_bytes =
                                static_cast<std::uint32_t>(request.shape.x_stride * sizeof(T))},
                .runs = analysis_.runs.data(),
                .long_rows = analysis_.long_rows.data(),
                .ends = analysis_.ends,
                .strides = analysis_.strides,
                .staged_rows = std::bit_floor(
                    staged_entries * request.shard.rows /
                    std::max<std::size_t>(request.shard.nnz - analysis_.ends.entries, 1))} {
    grow(*partials_, request.shard.home, partial_bytes_, request.from);
  }

  void multiply(step& work, const product_arguments<T>& arguments) override {
    block_launch<T> launch = launch_;
    launch.product.with = kernel_arguments<T>::of(arguments);
    const region partials = partials_->memory.part(0, partial_bytes_);
    launch.product.partials = partials.as<T>();
    work.runs({.device = launch})
        .reads(analysis_.runs.memory())
        .reads(analysis_.long_rows.memory())
        .writes(partials);
  }

  [[nodiscard]] std::size_t overhead_bytes() const noexcept override { return index_bytes_; }

 private:
  row_analysis analysis_;  ///< A copy shares the memory.
  chunk_scratch* partials_;
  std::size_t partial_bytes_;
  std::size_t index_bytes_;
  block_launch<T> launch_;
};

}  // namespace

template <sparse_value T>
std::unique_ptr<product_plan<T>> make_block_plan(const plan_request& request) {
  return std::make_unique<block_plan<T>>(request);
}

SHARDED_INSTANTIATE(REAL, make_block_plan);

}  // namespace sharded::detail::native
