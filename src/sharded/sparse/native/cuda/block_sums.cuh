#pragma once

#include <sharded/sparse/engine.hpp>
#include <sharded/sparse/native/cuda/tile_loads.cuh>

#include <cstddef>
#include <cstdint>
#include <cstring>

// One thread's part of an SpMM: a few columns of one row. A sum that starts from +0 is never -0, so
// adding +0 in place of a missing term changes no bit.
namespace sharded::detail::native {

/// Neighbouring columns that move in one instruction.
template <sparse_value T, int Width>
struct alignas(sizeof(T) * Width) pack {
  T item[Width];
};

/// What the kernels of one SpMM are given.
template <sparse_value T>
struct block_product {
  csr_view<T> matrix;
  std::size_t nnz;
  product_shape shape;
  product_arguments<T> with;
  T* partials;  ///< Row-major, with no gaps.
  /// The columns before this were multiplied by an earlier launch.
  std::size_t first_column;
};

__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(address)));
}

/// The `Threads` threads of a row bring `count` entries into the L2 cache.
template <int Threads, sparse_value T>
__device__ __forceinline__ void prefetch_entries(const block_product<T>& product, std::size_t first,
                                                 int count, int thread) {
  constexpr int step = 64 / sizeof(T);
  for (int k = thread * step; k < count && first + k < product.nnz; k += Threads * step) {
    prefetch(product.matrix.values + first + k);
    prefetch(product.matrix.colinds + first + k);
  }
}

/// The sums of `Packs` packs of columns.
template <sparse_value T, int Width, int Packs>
struct column_sums {
  pack<T, Width> packs[Packs];

  template <class Operation>
  __device__ __forceinline__ void update(const column_sums& other, const Operation& operation) {
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
#pragma unroll
      for (int c = 0; c < Width; ++c) {
        packs[p].item[c] = operation(packs[p].item[c], other.packs[p].item[c]);
      }
    }
  }
  __device__ __forceinline__ void add(const column_sums& other) {
    update(other, [](T sum, T term) { return add_rounded(sum, term); });
  }
};

// NOLINTBEGIN(*-widening-of-multiplication-result): they are small constants once unrolled.

/// A thread's columns. `Across` neighbouring threads share a row, and each takes every `Across`th
/// pack of the block's panel.
template <sparse_value T, int Width, int Across, int Packs>
class column_share {
 public:
  using sums = column_sums<T, Width, Packs>;
  static constexpr std::size_t panel = std::size_t{Width} * Across * Packs;

  __device__ explicit column_share(const block_product<T>& product)
      : product_(product),
        column_(product.first_column + (blockIdx.y * panel) + (threadIdx.x % Across * Width)) {}

  /// Deals the entries `first`, `first + Step`, … before `first + length` into `Lanes` lanes, sums
  /// each in order and folds them. `Batch` rows of B are loaded at a time, along with the next
  /// batch's columns.
  template <int Lanes, int Batch, int Step = 1>
  [[nodiscard]] __device__ __forceinline__ sums sum(std::size_t first, int length) const {
    const std::int32_t* colinds = opaque(product_.matrix.colinds + first);
    const T* values = opaque(product_.matrix.values + first);
    const T* const x = opaque(product_.with.x + column_);
    sums lanes[Lanes] = {};
    unsigned columns[Batch];
    const auto load_columns = [&] {
#pragma unroll
      for (int i = 0; i < Batch; ++i) {
        columns[i] = i * Step < length ? static_cast<unsigned>(__ldg(colinds + (i * Step))) : 0;
      }
    };
    load_columns();
#pragma unroll 1
    while (length > 0) {
      sums gathered[Batch] = {};
      T factors[Batch];
#pragma unroll
      for (int i = 0; i < Batch; ++i) {
        const T* const row = x + (columns[i] * product_.shape.x_stride);
        factors[i] = i * Step < length ? __ldg(values + (i * Step)) : T{0};
#pragma unroll
        for (int p = 0; p < Packs; ++p) {
          if (i * Step < length && exists(p)) {
            gathered[i].packs[p] = load(row + (p * Across * Width));
          }
        }
      }
      length -= Batch * Step;
      colinds += Batch * Step;
      values += Batch * Step;
      load_columns();
#pragma unroll
      for (int i = 0; i < Batch; ++i) {
        lanes[i % Lanes].update(gathered[i], [factor = factors[i]](T sum, T element) {
          return add_rounded(sum, multiply_rounded(factor, element));
        });
      }
    }
#pragma unroll
    for (int half = Lanes / 2; half != 0; half /= 2) {
#pragma unroll
      for (int lane = 0; lane < half; ++lane) {
        lanes[lane].add(lanes[lane + half]);
      }
    }
    return lanes[0];
  }

  /// Stores the sums of a row, or of the chunk `~target`.
  __device__ __forceinline__ void finish(std::int32_t target, sums result) const {
    const bool chunk = target < 0;
    T* const row =
        chunk ? product_.partials + (static_cast<unsigned>(~target) * product_.shape.width)
              : product_.with.y + (static_cast<unsigned>(target) * product_.shape.y_stride);
    const T alpha = product_.with.alpha.get();
    const T beta = product_.with.beta.get();
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      if (exists(p)) {
        T* const out = row + column_ + (p * Across * Width);
#pragma unroll
        for (int c = 0; c < Width; ++c) {
          T& element = result.packs[p].item[c];
          element = chunk ? element : scaled(element, out + c, alpha, beta);
        }
        word bits;
        memcpy(&bits, &result.packs[p], sizeof(bits));
        store_once(reinterpret_cast<word*>(out), bits);
      }
    }
  }

 private:
  /// A type of a pack's size that the load and store intrinsics take.
  using word = std::conditional_t<Width == 1, T, std::conditional_t<Width == 2, double2, float4>>;

  [[nodiscard]] __device__ __forceinline__ bool exists(int p) const {
    return column_ + (p * Across * Width) < product_.shape.width;
  }

  [[nodiscard]] __device__ __forceinline__ static pack<T, Width> load(const T* address) {
    const word bits = __ldg(reinterpret_cast<const word*>(address));
    pack<T, Width> loaded;
    memcpy(&loaded, &bits, sizeof(bits));
    return loaded;
  }

  const block_product<T>& product_;
  std::size_t column_;
};

// NOLINTEND(*-widening-of-multiplication-result)

}  // namespace sharded::detail::native
