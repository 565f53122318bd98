#pragma once

#include "sparse/native/cuda/tile_loads.cuh"

#include <cstdint>

// The second half of a tile's work: from its stage to y. A sum that starts from +0 is never -0, so
// adding +0 in place of a missing term changes no bit.
namespace sharded::detail::native {

/// Folds the sums of `Lanes` neighbouring threads pairwise, into the first. The whole warp calls
/// it.
template <unsigned Lanes, class T>
[[nodiscard]] __device__ __forceinline__ T fold_lanes(T sum) {
#pragma unroll
  for (unsigned half = Lanes / 2; half != 0; half /= 2) {
    sum = add_rounded(sum, __shfl_down_sync(whole_warp, sum, half, Lanes));
  }
  return sum;
}

/// Adds up to `Batch` terms, every `Stride`th below `left`, and loads all before it adds any. The
/// first `Certain` are known to exist.
template <int Batch, int Certain, int Stride, class T, class Terms>
__device__ __forceinline__ void add_batch(T& sum, const Terms& terms, int left) {
  T loaded[Batch];
#pragma unroll
  for (int i = 0; i < Batch; ++i) {
    loaded[i] = i < Certain || i * Stride < left ? terms.load(i * Stride) : T{0};
  }
#pragma unroll
  for (int i = 0; i < Batch; ++i) {
    sum = add_rounded(sum, terms.term(i * Stride, loaded[i], i < Certain || i * Stride < left));
  }
}

/// The sum, in order, of one of the `Lanes` lanes of a row.
template <int Lanes, int Batch, class Terms, class T>
[[nodiscard]] __device__ __forceinline__ T sum_lane(Terms terms, int lane, T sum) {
  terms.skip(lane);
  int left = terms.length - lane;
#pragma unroll 1
  for (; left > (Batch - 1) * Lanes; left -= Batch * Lanes) {
    add_batch<Batch, Batch, Lanes>(sum, terms, left);
    terms.skip(Batch * Lanes);
  }
  if (Batch > 4 && left > 3 * Lanes) {
    add_batch<Batch - 1, 4, Lanes>(sum, terms, left);
  } else {
    add_batch<3, 0, Lanes>(sum, terms, left);
  }
  return sum;
}

/// A row whose products are staged.
template <sparse_value T, bool Skewed>
struct staged_row {
  const T* products;
  unsigned first;
  int length;

  __device__ staged_row(const tile_stage<T>& stage, const T* /*x*/, unsigned row)
      : products(stage.terms) {
    const auto* offsets = stage.template part<std::uint16_t>(sizeof(tile_header));
    first = offsets[row];
    length = static_cast<int>(offsets[row + 1] - first);
  }

  __device__ void skip(int entries) { first += entries; }
  [[nodiscard]] __device__ T load(int k) const {
    return Skewed ? products[tile_stage<T>::template position<true>(first + k)]
                  : (products + first)[k];
  }
  [[nodiscard]] __device__ T term(int /*k*/, T product, bool /*exists*/) const { return product; }
};

/// A row whose values are staged. It gathers x as it goes, and neighbouring rows do so coalesced.
template <sparse_value T>
struct patterned_row {
  const T* values;
  const int* pattern;
  const T* shifted_x;
  int length;

  __device__ patterned_row(const tile_stage<T>& stage, const T* x, unsigned row) {
    const auto* rows = stage.template part<pattern_row>(sizeof(tile_header));
    const pattern_row own = rows[row];
    values = stage.terms + own.offset();
    pattern =
        stage.template part<int>(stage.template part<tile_header>(0)->patterns_at) + own.pattern();
    shifted_x = opaque(x + own.shift());
    length = static_cast<int>(rows[row + 1].offset() - own.offset());
  }

  __device__ void skip(int entries) {
    values += entries;
    pattern += entries;
  }
  [[nodiscard]] __device__ T load(int k) const { return __ldg(shifted_x + pattern[k]); }
  [[nodiscard]] __device__ T term(int k, T gathered, bool exists) const {
    return multiply_rounded(exists ? values[k] : T{0}, gathered);
  }
};

/// Sums every row of a staged tile, `Batch` terms at a time. All the tile's threads call `run`.
template <class Row, int Batch, sparse_value T>
class tile_sums {
 public:
  __device__ tile_sums(const tiled_product<T>& product, const tile_stage<T>& stage, const tile& of,
                       carried_sums<T> carried = {})
      : product_(product), stage_(stage), tile_(of), carried_(carried) {}

  __device__ __forceinline__ void run() const {
    const tile_header header = *stage_.template part<tile_header>(0);
    const unsigned listed = header.subwarp_rows + header.warp_rows;
    if (listed < tile_.rows()) {
      sum_sequential();
    }
    if (listed != 0) {
      const auto* list = stage_.template part<std::uint16_t>(header.list_at);
      sum_listed<subwarp_lanes>(list, header.subwarp_rows);
      sum_listed<warp_lanes>(list + header.subwarp_rows, header.warp_rows);
    }
  }

 private:
  __device__ __forceinline__ void sum_sequential() const {
#pragma unroll 1
    for (unsigned row = threadIdx.x; row < tile_.rows(); row += tile_threads) {
      const Row terms(stage_, product_.with.x, row);
      if (terms.length <= int{max_sequential_row}) {
        const unsigned in_shard = tile_.first_row + row;
        const T sum = sum_lane<1, Batch>(
            terms, 0, carried_.from == nullptr ? T{0} : load_once(carried_.from + in_shard));
        if (carried_.to == nullptr) {
          finish(row, sum);
        } else {
          store_once(carried_.to + in_shard, sum);
        }
      }
    }
  }

  template <unsigned Lanes>
  __device__ __forceinline__ void sum_listed(const std::uint16_t* list, unsigned count) const {
    // The last warp goes first, as the first has the most sequential rows.
    const unsigned thread = threadIdx.x ^ (tile_threads - warp_lanes);
    const unsigned lane = thread % Lanes;
    const unsigned subwarp_in_warp = thread % warp_lanes / Lanes;
#pragma unroll 1
    for (unsigned i = thread / Lanes; i - subwarp_in_warp < count; i += tile_threads / Lanes) {
      unsigned row = 0;
      T sum = 0;
      if (i < count) {
        row = list[i];
        sum =
            sum_lane<Lanes, Batch>(Row(stage_, product_.with.x, row), static_cast<int>(lane), sum);
      }
      sum = fold_lanes<Lanes>(sum);
      if (i < count && lane == 0) {
        finish(row, sum);
      }
    }
  }

  __device__ __forceinline__ void finish(unsigned row, T sum) const {
    T* y = product_.with.y + tile_.first_row + row;
    if (product_.with.only_scales && !tile_.is_chunk()) {
      sum = multiply_rounded(product_.with.alpha.number, sum);
    } else if (tile_.is_chunk()) {
      y = product_.partials + ~tile_.first_row;
    } else {
      sum = scaled(sum, y, product_.with.alpha.get(), product_.with.beta.get());
    }
    store_once(y, sum);
  }

  const tiled_product<T>& product_;
  const tile_stage<T>& stage_;
  const tile& tile_;
  carried_sums<T> carried_;
};

/// Sums a tile that is not patterned.
template <sparse_value T>
__device__ __forceinline__ void sum_products(const tiled_product<T>& product,
                                             const tile_stage<T>& stage, const tile& of,
                                             carried_sums<T> carried = {}) {
  if (of.skewed()) {
    tile_sums<staged_row<T, true>, 4, T>(product, stage, of, carried).run();
  } else {
    tile_sums<staged_row<T, false>, 4, T>(product, stage, of, carried).run();
  }
}

}  // namespace sharded::detail::native
