#pragma once

#include "sparse/native/cuda/accesses.cuh"
#include "sparse/native/cuda/layout.cuh"
#include "sparse/native/cuda/tile_loads.cuh"
#include "sparse/native/hot_columns.hpp"
#include "sparse/native/schedule.hpp"

#include <cstddef>
#include <cstdint>

// The ways in which a tile's threads read the elements of x that its entries name. A GPU serves far
// fewer scattered reads than bytes, so each of the later ones saves some of them, or makes them hit
// the L2 cache. None changes a bit of the result.
namespace sharded::detail::native {

using own_columns = int[thread_entries];
template <sparse_value T>
using own_terms = T[thread_entries];

/// Where the sums of a tile's rows start from, and where they go instead of y, by row of the shard.
/// Null for neither.
template <sparse_value T>
struct carried_sums {
  const T* from = nullptr;
  T* to = nullptr;
};

template <sparse_value T, fetch Unit = fetch::sectors>
class direct_gather {
 public:
  /// The shards that gather plainly are mostly narrow, and need their registers more.
  static constexpr wide_columns loads_columns =
      Unit == fetch::sectors ? wide_columns::when_needed : wide_columns::with_values;

  struct settings {};

  __device__ explicit direct_gather(const T* x, const settings& /*none*/ = {},
                                    void* /*shared*/ = nullptr)
      : x_(x) {}

  /// What this launch does of a tile.
  [[nodiscard]] __device__ static tile admit(const tile& of) { return of; }
  [[nodiscard]] __device__ static carried_sums<T> carried(const tile& /*of*/) { return {}; }

  /// Turns the values into products.
  __device__ __forceinline__ void multiply(const tile& /*of*/, const own_columns& columns,
                                           own_terms<T>& terms) const {
    own_terms<T> gathered;
#pragma unroll
    for (unsigned i = 0; i < thread_entries; ++i) {
      gathered[i] = load(columns[i]);
    }
    scale(terms, gathered);
  }

 protected:
  [[nodiscard]] __device__ __forceinline__ T load(int column) const {
    if constexpr (Unit == fetch::lines) {
      return load_with_line(x_ + column);
    } else {
      return __ldg(x_ + column);
    }
  }

  __device__ __forceinline__ static void scale(own_terms<T>& terms, const own_terms<T>& by) {
#pragma unroll
    for (unsigned i = 0; i < thread_entries; ++i) {
      terms[i] = multiply_rounded(terms[i], by[i]);
    }
  }

 private:
  const T* x_;
};

/// Looks first in a table of the hot columns, in shared memory.
template <sparse_value T>
class hot_gather : public direct_gather<T> {
 public:
  static constexpr wide_columns loads_columns = wide_columns::with_values;
  static constexpr std::size_t bucket_bytes = (2 * sizeof(T)) + sizeof(std::uint32_t);

  struct settings {
    column_hash hash;
    const column_pair* pairs;
  };

  /// The whole block fills the table, and waits until it is full.
  __device__ hot_gather(const T* x, const settings& table, void* shared)
      : direct_gather<T>(x),
        hash_(table.hash),
        elements_(static_cast<T*>(shared)),
        tags_(reinterpret_cast<std::uint32_t*>(elements_ + (std::size_t{2} * hash_.buckets()))) {
#pragma unroll 4
    for (unsigned bucket = (threadIdx.y * tile_threads) + threadIdx.x; bucket < hash_.buckets();
         bucket += blockDim.y * tile_threads) {
      const column_pair pair = table.pairs[bucket];
      const unsigned slot = 2 * bucket;
      tags_[bucket] = column_hash::tag(pair.first) | column_hash::tag(pair.second) << 16U;
      elements_[slot] = this->load(pair.first);
      elements_[slot + 1] = this->load(pair.second);
    }
    __syncthreads();
  }

  __device__ __forceinline__ void multiply(const tile& /*of*/, const own_columns& columns,
                                           own_terms<T>& terms) const {
    int slots[thread_entries];
    own_terms<T> gathered;
#pragma unroll
    for (unsigned i = 0; i < thread_entries; ++i) {
      slots[i] = slot_of(columns[i]);
    }
#pragma unroll
    for (unsigned i = 0; i < thread_entries; ++i) {
      gathered[i] = slots[i] < 0 ? T{0} : elements_[slots[i]];
    }
#pragma unroll
    for (unsigned i = 0; i < thread_entries; ++i) {
      if (slots[i] < 0) {
        gathered[i] = this->load(columns[i]);
      }
    }
    this->scale(terms, gathered);
  }

 private:
  /// Negative if the column is not hot.
  [[nodiscard]] __device__ __forceinline__ int slot_of(int column) const {
    const std::uint32_t bucket = hash_.bucket(column);
    const std::uint32_t tags = tags_[bucket];
    const std::uint32_t tag = column_hash::tag(column);
    const auto first = static_cast<int>(2 * bucket);
    const int second = tags >> 16U == tag ? first + 1 : -1;
    return (tags & 0xFFFFU) == tag ? first : second;
  }

  column_hash hash_;
  T* elements_;
  std::uint32_t* tags_;
};

/// One of several passes over the scattered tiles, each for a range of x that stays in the L2
/// cache. Their rows are sorted, so a pass goes on with each sum where the last one left it. The
/// final pass also does the other tiles, whole.
template <sparse_value T>
class ranged_gather : public direct_gather<T> {
 public:
  static constexpr wide_columns loads_columns = wide_columns::with_values;

  struct settings {
    unsigned first_column;
    unsigned columns;
    carried_sums<T> sums;
  };

  __device__ ranged_gather(const T* x, const settings& pass, void* /*shared*/)
      : direct_gather<T>(x), pass_(pass) {}

  [[nodiscard]] __device__ tile admit(const tile& of) const {
    return of.scattered() || pass_.sums.to == nullptr ? of : of.emptied();
  }
  [[nodiscard]] __device__ carried_sums<T> carried(const tile& of) const {
    return {of.scattered() ? pass_.sums.from : nullptr, pass_.sums.to};
  }

  __device__ __forceinline__ void multiply(const tile& of, const own_columns& columns,
                                           own_terms<T>& terms) const {
    if (const T* const sums = carried(of).from; sums != nullptr) {
      constexpr unsigned per_thread = tile_rows / tile_threads;
      if (threadIdx.x * per_thread < of.rows()) {
        prefetch(sums + of.first_row + (threadIdx.x * per_thread));
      }
    }
    const unsigned first = of.scattered() ? pass_.first_column : 0;
    const unsigned count = of.scattered() ? pass_.columns : ~0U;
    own_terms<T> gathered;
#pragma unroll
    for (unsigned i = 0; i < thread_entries; ++i) {
      const bool inside = static_cast<unsigned>(columns[i]) - first < count;
      gathered[i] = inside ? this->load(columns[i]) : T{0};
      terms[i] = inside ? terms[i] : T{0};
    }
    this->scale(terms, gathered);
  }

 private:
  const settings& pass_;
};

}  // namespace sharded::detail::native
