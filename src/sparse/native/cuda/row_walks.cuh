#pragma once

#include "sparse/native/cuda/column_share.cuh"

#include <cstdint>

// How a thread of an SpMM goes through a row's entries. It loads the rows of B for a batch of them
// before it adds any. The compiler keeps to that only if the additions are unconditional, so a
// missing term is +0, which changes no bit of a sum that starts from +0.
namespace sharded::detail::native {

// NOLINTBEGIN(*-widening-of-multiplication-result): they are small constants once unrolled.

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

/// Takes every `Step`th entry of `Rows` twin rows from global memory, and deals them into `Lanes`
/// lanes.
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

  /// From the entry `first`, with `left` to go in the row. The twins of which there are `twins`
  /// start `twin_length` apart, and any other repeats the first.
  __device__ __forceinline__ row_walk(const column_share<Panel>& share,
                                      const csr_view<real>& matrix, std::size_t first, int left,
                                      int twins = 1, int twin_length = 0)
      : share_(share), colinds_(opaque(matrix.colinds + first)), left_(left) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      values_[r] = opaque(matrix.values + first + (r < twins ? r * twin_length : 0));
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
