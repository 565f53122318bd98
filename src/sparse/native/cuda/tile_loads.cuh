#pragma once

#include "sparse/engine.hpp"
#include "sparse/native/cuda/accesses.cuh"
#include "sparse/native/cuda/layout.cuh"

#include <cstddef>
#include <cstdint>

// The first half of a tile's work: from global memory to its stage in shared memory.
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

}  // namespace sharded::detail::native
