#pragma once

#include <sharded/array/device_scalar.hpp>
#include <sharded/detail/kernels/entries.hpp>
#include <sharded/detail/kernels/reduction.hpp>
#include <sharded/detail/kernels/tree.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

// The kernels of `block_dots` and `block_combine`. The dots climb the tree of every reduction side
// by side: each table here has a row for each subtree, with a value for each dot.
namespace sharded::detail::blocks {

/// One piece's elements of one vector.
template <class T>
struct column {
  T* data;
  std::size_t stride;

  SHARDED_FN T& operator[](std::size_t row) const { return data[row * stride]; }
};

/// As many vectors as travel in a kernel's arguments.
template <class T>
struct column_chunk {
  static constexpr std::size_t capacity = 32;

  std::array<column<T>, capacity> at;
  unsigned count;

  [[nodiscard]] static column_chunk of(std::span<const column<T>> all, std::size_t first) {
    column_chunk chunk{.at = {},
                       .count = static_cast<unsigned>(std::min(capacity, all.size() - first))};
    std::ranges::copy(all.subspan(first, chunk.count), chunk.at.begin());
    return chunk;
  }

  [[nodiscard]] bool has_strides() const {
    return std::ranges::any_of(std::span(at).first(count),
                               [](const column<T>& one) { return one.stride != 1; });
  }
};

/// Adding it changes no value, so it fills up a subtree that is smaller than a kernel expects.
template <real_number T>
inline constexpr T no_term = static_cast<T>(-0.0);

/// A warp takes a subtree of this level, which is also what a thread of the host keeps in cache.
inline constexpr unsigned tile_level = 8;
inline constexpr std::size_t tile_rows = std::size_t{1} << tile_level;
/// Each later pass climbs this far, until no more subtrees are left than one thread folds.
inline constexpr unsigned climb_levels = 5;
inline constexpr std::size_t climb_width = std::size_t{1} << climb_levels;

/// Some rows of a vector, next to one another. `staging` takes them if they are not.
template <real_number T>
[[nodiscard]] const T* adjacent_rows(column<T> from, std::size_t first, std::span<T> staging) {
  if (from.stride == 1) {
    return from.data + first;
  }
  for (std::size_t i = 0; i < staging.size(); ++i) {
    staging[i] = from[first + i];
  }
  return staging.data();
}

/// The dots of each subtree of the cover.
template <real_number T>
struct tile_dots {
  subtree_cover cover;
  column_chunk<T> x;
  column_chunk<T> y;
  T* table;

  [[nodiscard]] SHARDED_FN T& result(std::size_t node, unsigned a, unsigned b) const {
    return table[(((node * x.count) + a) * y.count) + b];
  }

  [[nodiscard]] host_grid grid() const noexcept {
    return {.bytes = cover.size() * tile_rows * x.count * y.count * sizeof(T)};
  }

  void on_host(const host_launch& launch) const {
    // NOLINTNEXTLINE(*-member-init): all that is read is written first.
    alignas(64) std::array<std::array<T, tile_rows>, column_chunk<T>::capacity + 2> staging;
    host::for_each_index(launch, cover.size(), [&](std::size_t node) {
      const std::size_t first = cover[node].begin - cover.begin();
      const auto rows_of = [&](std::size_t k) {
        return std::span(staging[k]).first(std::size_t{1} << cover[node].level);
      };
      const std::span<T> terms = rows_of(0);
      std::array<const T*, column_chunk<T>::capacity> right{};
      for (unsigned b = 0; b < y.count; ++b) {
        right[b] = adjacent_rows(y.at[b], first, rows_of(b + 2));
      }
      for (unsigned a = 0; a < x.count; ++a) {
        const T* const left = adjacent_rows(x.at[a], first, rows_of(1));
        for (unsigned b = 0; b < y.count; ++b) {
          host::for_each_in_vectors(launch.instructions, {0, terms.size()},
                                    [to = terms.data(), left, other = right[b]](std::size_t i) {
                                      to[i] = multiply_rounded(left[i], other[i]);
                                    });
          result(node, a, b) = host::pairwise_sum(launch.instructions, terms);
        }
      }
    });
  }

#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const;
#endif
};

#if defined(__CUDACC__)
inline constexpr unsigned tile_dots_threads = 128;

/// A lane's rows of a subtree, which lie a warp apart. In the usual case the subtree is a whole
/// tile and no vector has a stride. Its loads need no tests, and so are all in flight together.
template <bool IsUsual>
struct lane_rows {
  static constexpr unsigned count = tile_rows / device::warp::lanes;

  std::size_t first;
  unsigned leaves;  ///< Of the subtree.

  [[nodiscard]] __device__ bool holds(unsigned row) const {
    return IsUsual || (row * device::warp::lanes) + device::warp::lane() < leaves;
  }

  template <real_number T>
  __device__ __forceinline__ void load(const column<T>& vector, T (&values)[count]) const {
    const column<T> from{vector.data, IsUsual ? 1 : vector.stride};
#pragma unroll
    for (unsigned row = 0; row < count; ++row) {
      values[row] = holds(row) ? from[first + (std::size_t{row} * device::warp::lanes)] : T{0};
    }
  }

  /// Gives lane 0 the subtree's dots of one vector with two.
  template <real_number T>
  __device__ __forceinline__ std::array<T, 2> dots(const column<T>& x,
                                                   const T (&y)[2][count]) const {
    T left[count];
    load(x, left);
    slot<std::array<T, 2>> terms[count];
#pragma unroll
    for (unsigned row = 0; row < count; ++row) {
      const T one = holds(row) ? multiply_rounded(left[row], y[0][row]) : no_term<T>;
      const T two = holds(row) ? multiply_rounded(left[row], y[1][row]) : no_term<T>;
      terms[row].value = {one, two};
    }
    device::warp::fold_rows(terms, add_numbers{});
    return terms[0].value;
  }
};

/// A warp keeps its rows of two vectors of y in registers while those of x pass by.
template <real_number T, bool IsUsual>
__device__ __forceinline__ void find_dots(const tile_dots<T>& job, std::size_t node,
                                          const lane_rows<IsUsual> rows) {
  for (unsigned b = 0; b < job.y.count; b += 2) {
    // An odd one out is taken twice.
    const unsigned second = b + 1 < job.y.count ? b + 1 : b;
    T right[2][lane_rows<IsUsual>::count];
    rows.load(job.y.at[b], right[0]);
    rows.load(job.y.at[second], right[1]);
    for (unsigned a = 0; a < job.x.count; ++a) {
      const std::array<T, 2> dots = rows.dots(job.x.at[a], right);
      if (device::warp::lane() == 0) {
        job.result(node, a, b) = dots[0];
        job.result(node, a, second) = dots[1];
      }
    }
  }
}

template <real_number T>
__global__ void __launch_bounds__(tile_dots_threads)
    tile_dots_kernel(const __grid_constant__ tile_dots<T> job, bool has_strides) {
  const std::size_t node =
      ((std::size_t{blockIdx.x} * tile_dots_threads) + threadIdx.x) / device::warp::lanes;
  if (node >= job.cover.size()) {
    return;
  }
  const subtree mine = job.cover[node];
  const std::size_t first = mine.begin - job.cover.begin() + device::warp::lane();
  if (mine.level == tile_level && !has_strides) {
    find_dots(job, node, lane_rows<true>{first, tile_rows});
  } else {
    find_dots(job, node, lane_rows<false>{first, 1U << mine.level});
  }
}

template <real_number T>
void tile_dots<T>::on_device(const device_launch& launch) const {
  const std::size_t grid_size = ceil_div(cover.size() * device::warp::lanes, tile_dots_threads);
  tile_dots_kernel<<<static_cast<unsigned>(grid_size), tile_dots_threads, 0, launch.stream>>>(
      *this, x.has_strides() || y.has_strides());
}
#endif

/// From the table of one cover to that of a cover with larger subtrees. An index is one value.
template <real_number T>
struct climb {
  subtree_cover below;
  subtree_cover above;
  std::size_t dots;  ///< Of two chunks.
  const T* in;
  T* out;
  /// In place of `out` in the last pass: where these chunks begin in a table of all dots.
  subtree_value<T>* nodes;
  std::size_t all_dots;
  std::size_t y_width;
  std::size_t y_count;  ///< Of the chunk.

  SHARDED_FN void operator()(std::size_t index) const {
    const std::size_t node = index / dots;
    const subtree mine = above[node];
    // The subtrees that are smaller than a tile begin and end both covers.
    std::size_t first = node < below.rising() ? node : below.size() - (above.size() - node);
    std::size_t count = 1;
    if (mine.level >= below.top()) {
      first = below.rising() + ((mine.begin - below[below.rising()].begin) >> below.top());
      count <<= mine.level - below.top();
    }
    std::array<T, climb_width> values{};
    for (std::size_t k = 0; k < climb_width; ++k) {
      values[k] = k < count ? in[((first + k) * dots) + (index % dots)] : no_term<T>;
    }
    for (unsigned level = 1; level <= climb_levels; ++level) {
      for (std::size_t k = 0; k < climb_width >> level; ++k) {
        values[k] = add_rounded(values[2 * k], values[(2 * k) + 1]);
      }
    }
    if (nodes != nullptr) {
      const std::size_t dot = index % dots;
      nodes[(node * all_dots) + (dot / y_count * y_width) + (dot % y_count)] = {values[0],
                                                                                mine.begin};
    } else {
      out[index] = values[0];
    }
  }
};

/// Joins the last table, which it overwrites. An index is one dot.
template <real_number T>
struct join_nodes {
  subtree_table<T> table;  ///< With `dots` values in place of each.
  std::size_t dots;
  T* results;         ///< Unless the table says what to keep.
  std::size_t count;  ///< Of the dots to join.

  SHARDED_FN void operator()(std::size_t dot) const {
    using nodes = column<subtree_value<T>>;
    const nodes all{table.nodes + dot, dots};
    if (table.kept == nullptr) {
      results[dot] = table.count == 0 ? T{0} : fold_subtrees(all, table.count, add_numbers{});
      return;
    }
    const nodes kept{table.kept + dot, dots};
    for (std::size_t first = 0, next = 1, k = 0; first < table.count; ++next) {
      if (next == table.count || !table.leaves.joins_at(all[next].begin)) {
        kept[k++] = {fold_subtrees(nodes{&all[first], dots}, next - first, add_numbers{}),
                     all[first].begin};
        first = next;
      }
    }
  }

  [[nodiscard]] host_grid grid() const noexcept { return {.bytes = count * 64}; }
  void on_host(const host_launch& launch) const { host::for_each_index(launch, count, *this); }
#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const;
#endif
};

#if defined(__CUDACC__)
inline constexpr unsigned join_threads = 128;

/// A block for each dot, and a thread for each node.
template <real_number T>
__global__ void __launch_bounds__(join_threads) join_kernel(const join_nodes<T> job) {
  alignas(subtree_value<T>) __shared__ std::byte memory[join_threads * sizeof(subtree_value<T>)];
  auto* const staged = reinterpret_cast<subtree_value<T>*>(memory);
  if (threadIdx.x < job.table.count) {
    const subtree_value<T>& node = job.table.nodes[(threadIdx.x * job.dots) + blockIdx.x];
    staged[threadIdx.x] = {node.value, node.begin};
  }
  device::fold_table(staged, static_cast<unsigned>(job.table.count), {}, add_numbers{});
  if (threadIdx.x == 0) {
    job.results[blockIdx.x] = staged[0].value;
  }
}

template <real_number T>
void join_nodes<T>::on_device(const device_launch& launch) const {
  if (table.kept == nullptr && table.count != 0 && table.count <= join_threads && count != 0) {
    join_kernel<<<static_cast<unsigned>(count), join_threads, 0, launch.stream>>>(*this);
  } else {
    device::for_each_index(launch, count, *this);
  }
}
#endif

/// `y = beta * y + x * coefficients`, which point at those of these chunks.
template <real_number T>
struct combination {
  std::size_t rows;
  column_chunk<T> x;
  column_chunk<T> y;
  const T* coefficients;
  std::size_t y_width;  ///< Of the whole block.
  coefficient_view<T> beta;

  [[nodiscard]] host_grid grid() const noexcept {
    return {.bytes = rows * (x.count + 1) * y.count * sizeof(T)};
  }

  void on_host(const host_launch& launch) const {
    // NOLINTNEXTLINE(*-member-init): all that is read is written first.
    alignas(64) std::array<std::array<T, tile_rows>, column_chunk<T>::capacity + 1> staging;
    const T factor = beta.get();
    host::for_each_index(launch, ceil_div(rows, tile_rows), [&](std::size_t tile) {
      const std::size_t first = tile * tile_rows;
      const std::size_t count = std::min(tile_rows, rows - first);
      for (unsigned b = 0; b < y.count; ++b) {
        for (std::size_t i = 0; i < count; ++i) {
          staging[b + 1][i] = start(factor, y.at[b], first + i);
        }
      }
      for (unsigned a = 0; a < x.count; ++a) {
        const T* const term = adjacent_rows(x.at[a], first, std::span(staging[0]).first(count));
        for (unsigned b = 0; b < y.count; ++b) {
          const T weight = coefficients[(a * y_width) + b];
          host::for_each_in_vectors(launch.instructions, {0, count},
                                    [sums = staging[b + 1].data(), term, weight](std::size_t i) {
                                      sums[i] =
                                          add_rounded(sums[i], multiply_rounded(term[i], weight));
                                    });
        }
      }
      for (unsigned b = 0; b < y.count; ++b) {
        for (std::size_t i = 0; i < count; ++i) {
          y.at[b][first + i] = staging[b + 1][i];
        }
      }
    });
  }

#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const;
#endif

  [[nodiscard]] SHARDED_FN static T start(T factor, const column<T>& old, std::size_t row) {
    return factor == 0 ? T{0} : multiply_rounded(factor, old[row]);
  }
};

#if defined(__CUDACC__)
inline constexpr unsigned combination_threads = 256;

/// A thread takes a row, and `Outputs` vectors of y at a time. The last stands in for any that are
/// missing, so that the loop over x needs no test.
template <unsigned Outputs, real_number T>
__global__ void __launch_bounds__(combination_threads)
    combination_kernel(const __grid_constant__ combination<T> job) {
  constexpr std::size_t most = column_chunk<T>::capacity;
  __shared__ T weights[most * most];
  const unsigned width = (job.y.count + Outputs - 1) / Outputs * Outputs;
  const auto output = [&](unsigned b) { return b < job.y.count ? b : job.y.count - 1; };
  for (unsigned k = threadIdx.x; k < job.x.count * width; k += combination_threads) {
    weights[k] = job.coefficients[(k / width * job.y_width) + output(k % width)];
  }
  __syncthreads();
  const std::size_t row = (std::size_t{blockIdx.x} * combination_threads) + threadIdx.x;
  const T factor = job.beta.get();
  for (unsigned b = 0; b < width && row < job.rows; b += Outputs) {
    T sums[Outputs];
#pragma unroll
    for (unsigned k = 0; k < Outputs; ++k) {
      sums[k] = combination<T>::start(factor, job.y.at[output(b + k)], row);
    }
#pragma unroll 4
    for (unsigned a = 0; a < job.x.count; ++a) {
      const T term = job.x.at[a][row];
#pragma unroll
      for (unsigned k = 0; k < Outputs; ++k) {
        sums[k] = add_rounded(sums[k], multiply_rounded(term, weights[(a * width) + b + k]));
      }
    }
#pragma unroll
    for (unsigned k = 0; k < Outputs; ++k) {
      job.y.at[output(b + k)][row] = sums[k];
    }
  }
}

template <real_number T>
void combination<T>::on_device(const device_launch& launch) const {
  const auto grid_size = static_cast<unsigned>(ceil_div(rows, combination_threads));
  const auto kernel = y.count <= 2 ? combination_kernel<2, T> : combination_kernel<4, T>;
  if (grid_size != 0) {
    kernel<<<grid_size, combination_threads, 0, launch.stream>>>(*this);
  }
}
#endif

}  // namespace sharded::detail::blocks
