#pragma once

#include "sparse/engine.hpp"
#include "sparse/native/arithmetic.hpp"
#include "sparse/native/cuda/accesses.cuh"

#include <cstddef>
#include <cstdint>
#include <cstring>

// One thread's columns of an SpMM, and their way from B and to C.
namespace sharded::detail::native {

/// What the kernels of one SpMM are given.
template <sparse_value T>
struct block_product {
  csr_view<T> matrix;
  int entries;
  product_shape shape;
  kernel_arguments<T> with;
  T* partials;  ///< Row-major, with no gaps.
  /// The columns before this were multiplied by an earlier launch.
  std::size_t first_column;
  /// The stride of B in bytes, for packed panels: 32 bits make each gather's address cheaper.
  std::uint32_t x_row_bytes;
};

/// How a panel of columns is shared out. `Across` neighbouring threads take the same entry, and
/// each takes every `Across`th pack of `Width` columns. A pack moves in one instruction. `Whole`
/// promises that the product's last panel is full.
template <sparse_value T, int Width, int Across, int Packs, bool Whole = false>
struct panel_layout {
  using value = T;
  using word = std::conditional_t<Width == 1, T, std::conditional_t<Width == 2, double2, float4>>;

  static constexpr int width = Width;
  static constexpr int across = Across;
  static constexpr int packs = Packs;
  static constexpr bool whole = Whole;
  static constexpr std::size_t columns = std::size_t{Width} * Across * Packs;
};

/// A number for each of a thread's columns.
template <class Panel>
struct column_values {
  using value = Panel::value;

  value packs[Panel::packs][Panel::width];

  template <class Operation>
  __device__ __forceinline__ void update(const column_values& other, const Operation& operation) {
#pragma unroll
    for (int p = 0; p < Panel::packs; ++p) {
#pragma unroll
      for (int c = 0; c < Panel::width; ++c) {
        packs[p][c] = operation(packs[p][c], other.packs[p][c]);
      }
    }
  }
  __device__ __forceinline__ void add(const column_values& other) {
    update(other, [](value sum, value term) { return add_rounded(sum, term); });
  }
  __device__ __forceinline__ void add_product(value factor, const column_values& other) {
    update(other,
           [factor](value sum, value x) { return add_rounded(sum, multiply_rounded(factor, x)); });
  }
};

// NOLINTBEGIN(*-widening-of-multiplication-result): they are small constants once unrolled.

/// A thread's columns of the panel `blockIdx.y`.
template <class Panel>
class column_share {
  using real = Panel::value;
  using word = Panel::word;

 public:
  using sums = column_values<Panel>;

  __device__ explicit column_share(const block_product<real>& product)
      : product_(product),
        column_(product.first_column + (blockIdx.y * Panel::columns) +
                (threadIdx.x % Panel::across * Panel::width)),
        // A thread with no columns sums the first pack, for nothing.
        x_(opaque(product.with.x + (exists(0) ? column_ : 0))) {}

  __device__ __forceinline__ void gather(unsigned row, sums& into) const {
    const auto* const bytes = reinterpret_cast<const std::byte*>(x_);
    const auto* const first = reinterpret_cast<const word*>(
        bytes + (row * (Panel::width == 1 ? product_.shape.x_stride * sizeof(real)
                                          : std::size_t{product_.x_row_bytes})));
#pragma unroll
    for (int p = 0; p < Panel::packs; ++p) {
      if (p == 0 || exists(p)) {
        const word bits = __ldg(first + (p * Panel::across));
        memcpy(into.packs[p], &bits, sizeof(bits));
      }
    }
  }

  __device__ __forceinline__ void finish_row(unsigned row, sums result) const {
    const kernel_arguments<real>& with = product_.with;
    real* const y = with.y + column_ + (row * product_.shape.y_stride);
    if (with.only_scales) {
      result.update(result, [&](real sum, real /*same*/) {
        return multiply_rounded(with.alpha.number, sum);
      });
    } else {
      const real alpha = with.alpha.get();
      const real beta = with.beta.get();
#pragma unroll
      for (int p = 0; p < Panel::packs; ++p) {
#pragma unroll
        for (int c = 0; c < Panel::width; ++c) {
          real& sum = result.packs[p][c];
          sum = exists(p) ? scaled(sum, y + (p * pack_step) + c, alpha, beta) : sum;
        }
      }
    }
    store(y, result);
  }

  __device__ __forceinline__ void finish_chunk(unsigned partial, const sums& result) const {
    store(product_.partials + column_ + (partial * product_.shape.width), result);
  }

 private:
  static constexpr int pack_step = Panel::across * Panel::width;

  [[nodiscard]] __device__ __forceinline__ bool exists(int p) const {
    return Panel::whole || column_ + (p * pack_step) < product_.shape.width;
  }

  __device__ __forceinline__ void store(real* first, const sums& result) const {
#pragma unroll
    for (int p = 0; p < Panel::packs; ++p) {
      if (exists(p)) {
        word bits;
        memcpy(&bits, result.packs[p], sizeof(bits));
        store_once(reinterpret_cast<word*>(first + (p * pack_step)), bits);
      }
    }
  }

  const block_product<real>& product_;
  std::size_t column_;
  const real* x_;
};

// NOLINTEND(*-widening-of-multiplication-result)

}  // namespace sharded::detail::native
