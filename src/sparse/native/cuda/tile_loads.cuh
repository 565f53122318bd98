#pragma once

#include "sparse/engine.hpp"
#include "sparse/native/cuda/accesses.cuh"
#include "sparse/native/cuda/tiling.cuh"
#include "sparse/native/schedule.hpp"

#include <cstddef>
#include <cstdint>

// The first half of a tile's work: from global memory to its stage in shared memory.
//
// A `tile_share` loads a thread's entries, and a gather reads the elements of x that they name. A
// GPU serves far fewer scattered reads than bytes, so each gather after the direct one saves some
// of them, or makes them hit the L2 cache. None changes a bit of the result.
namespace sharded::detail::native {

/// What the kernels of one product are given.
template <sparse_value T>
struct tiled_product {
  const tile* tiles;
  unsigned tile_count;
  unsigned entries;
  const payload_unit* payloads;
  const std::int32_t* colinds;
  const T* values;
  T* partials;
  kernel_arguments<T> with;
};

/// A tile in shared memory: its products, or the values of a patterned tile, and its row tables.
template <sparse_value T>
struct alignas(16) tile_stage {
  /// A skewed stage leaves a gap after each turn through the banks.
  static constexpr unsigned bank_turn = 128 / sizeof(T);

  T terms[tile_entries + tile_entries / bank_turn];
  payload_unit payload[tile_threads];

  template <bool Skewed>
  [[nodiscard]] __device__ static constexpr unsigned position(unsigned entry) {
    return Skewed ? entry + entry / bank_turn : entry;
  }

  template <class Part>
  [[nodiscard]] __device__ const Part* part(unsigned offset) const {
    return reinterpret_cast<const Part*>(reinterpret_cast<const std::byte*>(payload) + offset);
  }
};

/// When a wide tile's columns are loaded. With its values they hide more latency, and hold three
/// more registers meanwhile.
enum class wide_columns : std::uint8_t { with_values, when_needed };

/// One thread's share of a tile, in registers.
template <sparse_value T, wide_columns When>
class tile_share {
 public:
  __device__ __forceinline__ void load(const tiled_product<T>& product, const tile& of) {
#pragma unroll
    for (int& word : words_) {
      word = 0;
    }
    if (When == wide_columns::with_values && of.form() == tile_form::wide) {
      load_own(product.colinds, of, words_);
    }
    if (is_narrow(of.form())) {
      const auto* narrow = reinterpret_cast<const narrow_columns*>(product.payloads + of.payload +
                                                                   of.staged_units());
      const int4 codes = load_once(reinterpret_cast<const int4*>(narrow->codes[threadIdx.x]));
      words_[0] = codes.x;
      words_[1] = codes.y;
      words_[2] = codes.z;
      words_[3] = codes.w;
      words_[base_word] = load_once(&narrow->bases[threadIdx.x % warp_lanes]);
    }
    load_own(product.values, of, terms_);
  }

  /// Turns the values into products. Past the tile's end they are garbage that no row includes.
  template <class Gather>
  __device__ __forceinline__ void multiply(const tiled_product<T>& product, const tile& of,
                                           const Gather& gather) {
    int columns[thread_entries];
    if (of.form() == tile_form::banded) {
      decode(columns, [&](unsigned) { return words_[base_word]; });
    } else if (of.form() == tile_form::windowed) {
      decode(columns, [&](unsigned code) {
        return __shfl_sync(whole_warp, words_[base_word],
                           static_cast<int>(code >> narrow_columns::window_bits));
      });
    } else if (of.entries() == 0) {
      return;  // There may be no x.
    } else if constexpr (When == wide_columns::when_needed) {
      load_own(product.colinds, of, columns);
    } else {
#pragma unroll
      for (unsigned i = 0; i < thread_entries; ++i) {
        columns[i] = words_[i];
      }
    }
    gather.multiply(of, columns, terms_);
  }

  __device__ __forceinline__ void store(tile_stage<T>& stage, const tile& of) const {
    if (of.skewed()) {
      store<true>(stage);
    } else {
      store<false>(stage);
    }
  }

 private:
  template <class Item>
  __device__ __forceinline__ static void load_own(const Item* all, const tile& of,
                                                  Item (&own)[thread_entries]) {
    const Item* const first = opaque(all + of.first_entry + threadIdx.x);
    const auto left = static_cast<int>(of.entries() - threadIdx.x);
#pragma unroll
    for (int i = 0; i < int{thread_entries}; ++i) {
      own[i] = i * int{tile_threads} < left ? load_once(first + i * tile_threads) : Item{0};
    }
  }

  template <class BaseOf>
  __device__ __forceinline__ void decode(int (&columns)[thread_entries],
                                         const BaseOf& base_of) const {
#pragma unroll
    for (unsigned i = 0; i < thread_entries; ++i) {
      const auto pair = static_cast<unsigned>(words_[i / 2]);
      const unsigned code = i % 2 == 0 ? pair & 0xFFFFU : pair >> 16U;
      columns[i] = base_of(code) + static_cast<int>(code);
    }
  }

  template <bool Skewed>
  __device__ __forceinline__ void store(tile_stage<T>& stage) const {
    T* const first = stage.terms + tile_stage<T>::template position<Skewed>(threadIdx.x);
#pragma unroll
    for (unsigned i = 0; i < thread_entries; ++i) {
      first[tile_stage<T>::template position<Skewed>(i * tile_threads)] = terms_[i];
    }
  }

  static constexpr unsigned base_word = thread_entries / 2;

  T terms_[thread_entries];
  /// Wide columns, or narrow codes in pairs and then their base.
  int words_[thread_entries];
};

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
