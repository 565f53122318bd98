#pragma once

#include "sparse/engine.hpp"
#include "sparse/native/arithmetic.hpp"
#include "sparse/native/cuda/accesses.cuh"

#include <cstddef>
#include <cstdint>
#include <cstring>

// One thread's work in an SpMM: its share of the columns of B and C, and its walk through a row's
// entries.
//
// It loads the rows of B for a batch of entries before it adds any. The compiler keeps to that only
// if the additions are unconditional, so a missing term is +0, which changes no bit of a sum that
// starts from +0.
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

/// Adds `Count` entries that are in shared memory.
template <int Count, class Panel>
__device__ __forceinline__ void add_staged(const column_share<Panel>& share,
                                           const std::int32_t* colinds,
                                           const typename Panel::value* values,
                                           column_values<Panel>& sum) {
  column_values<Panel> gathered[Count] = {};
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    share.gather(static_cast<unsigned>(colinds[i]), gathered[i]);
  }
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    sum.add_product(values[i], gathered[i]);
  }
}

/// The sum, in stored order, of a row whose entries are in shared memory.
template <class Panel>
[[nodiscard]] __device__ __forceinline__ column_values<Panel> sum_staged(
    const column_share<Panel>& share, const std::int32_t* colinds,
    const typename Panel::value* values, int length) {
  column_values<Panel> sum{};
#pragma unroll 1
  for (; length >= 4; length -= 4, colinds += 4, values += 4) {
    add_staged<4>(share, colinds, values, sum);
  }
  if (length == 3) {
    add_staged<3>(share, colinds, values, sum);
  } else if (length == 2) {
    add_staged<2>(share, colinds, values, sum);
  } else if (length == 1) {
    add_staged<1>(share, colinds, values, sum);
  }
  return sum;
}

/// Takes every `Step`th entry of `Rows` rows of a supernode from global memory, and deals them into
/// `Lanes` lanes.
template <class Panel, int Lanes, int Step, int Batch, int Rows = 1>
class row_walk {
  using real = Panel::value;
  static_assert(Batch % Lanes == 0);

 public:
  using panel = Panel;
  using sums = column_values<Panel>;
  static constexpr int lanes = Lanes;
  static constexpr int step = Step;
  static constexpr int rows = Rows;

  /// From the entry `first`, with `left` to go in the row. The supernode's `row_count` rows start
  /// `row_length` apart, and any others of the `Rows` repeat the first.
  __device__ __forceinline__ row_walk(const column_share<Panel>& share,
                                      const csr_view<real>& matrix, std::size_t first, int left,
                                      int row_count = 1, int row_length = 0)
      : share_(share), colinds_(opaque(matrix.colinds + first)), left_(left) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      values_[r] = opaque(matrix.values + first + (r < row_count ? r * row_length : 0));
    }
    load_columns();
#pragma unroll 1
    while (left_ > (Batch - 1) * Step) {
      add_batch<Batch, Batch>();
    }
    if constexpr (Batch > 1) {
      if (left_ > 0) {
        add_batch<Batch - 1, 1>();
      }
    }
  }

  /// The lanes of one row, folded. Call it once.
  [[nodiscard]] __device__ __forceinline__ sums fold(int row = 0) {
#pragma unroll
    for (int half = Lanes / 2; half != 0; half /= 2) {
#pragma unroll
      for (int lane = 0; lane < half; ++lane) {
        lanes_[row][lane].add(lanes_[row][lane + half]);
      }
    }
    return lanes_[row][0];
  }

 private:
  __device__ __forceinline__ void load_columns() {
#pragma unroll
    for (int i = 0; i < Batch; ++i) {
      columns_[i] = i * Step < left_ ? static_cast<unsigned>(__ldg(colinds_ + (i * Step))) : 0;
    }
  }

  /// The first `Certain` entries are known to exist. A whole batch loads the next one's columns.
  template <int Count, int Certain>
  __device__ __forceinline__ void add_batch() {
    sums gathered[Count] = {};
    real factors[Rows][Count] = {};
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (i < Certain || i * Step < left_) {
        share_.gather(columns_[i], gathered[i]);
      }
    }
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        if (i < Certain || i * Step < left_) {
          factors[r][i] = __ldg(values_[r] + (i * Step));
        }
      }
      values_[r] += Count * Step;
    }
    if constexpr (Count == Batch) {
      left_ -= Batch * Step;
      colinds_ += Batch * Step;
      load_columns();
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        lanes_[r][i % Lanes].add_product(factors[r][i], gathered[i]);
      }
    }
  }

  const column_share<Panel>& share_;
  const std::int32_t* colinds_;
  const real* values_[Rows];
  int left_;
  unsigned columns_[Batch];
  sums lanes_[Rows][Lanes] = {};
};

// NOLINTEND(*-widening-of-multiplication-result)

}  // namespace sharded::detail::native
