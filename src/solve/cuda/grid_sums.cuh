#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/core/numbers.hpp>

#include <cuda/atomic>

#include <array>
#include <cstddef>
#include <cstdint>

// Sums over all threads of a cooperative launch, in the tree of spec/reductions.md, which every
// block gets. A missing term is -0, which changes no sum.
//
// Each block posts its sum as words of 32 bits beside the number of the round, and polls the words
// of all. A word is valid by itself, so a sum takes no fence and no counter, and about half the
// time of a barrier that is followed by a read.
namespace sharded::detail::cg_steps {

/// Whether what any thread wrote before a sum is visible to all after it.
enum class writes_are : std::uint8_t { unordered, published };

template <sparse_value T>
class grid_sums {
 public:
  static constexpr unsigned most_blocks = 128;
  static constexpr unsigned most_sums = 3;
  static constexpr unsigned lanes = 32;
  static constexpr unsigned words_of_sum = sizeof(T) / sizeof(std::uint32_t);
  static constexpr unsigned box_words = most_blocks * most_sums * words_of_sum;
  /// No block can be two rounds ahead of another, so two boxes take turns. The last word keeps the
  /// round from one launch to the next. All begin as zeros.
  static constexpr std::size_t mail_words = (2 * box_words) + 1;

  struct shared {
    T of_warp[most_sums][lanes];
    union {
      std::uint32_t words[box_words];
      T of_block[most_blocks * most_sums];
    };
  };

  __device__ grid_sums(std::uint64_t* mail, shared& memory)
      : mail_(mail), shared_(memory), round_(static_cast<std::uint32_t>(mail[mail_words - 1])) {}

  /// One thread of the grid calls it, after at least one round.
  __device__ void save_round() const { mail_[mail_words - 1] = round_; }

  /// All threads call it. The first of each block gets the sums.
  template <writes_are Writes = writes_are::unordered, std::size_t Count>
  [[nodiscard]] __device__ std::array<T, Count> add_up(std::array<T, Count> terms) {
    const unsigned lane = threadIdx.x % lanes;
    fold_warp(terms);
    for (unsigned k = 0; k < Count && lane == 0; ++k) {
      shared_.of_warp[k][threadIdx.x / lanes] = terms[k];
    }
    __syncthreads();
    if (threadIdx.x < lanes) {
      for (unsigned k = 0; k < Count; ++k) {
        terms[k] = lane < blockDim.x / lanes ? shared_.of_warp[k][lane] : missing;
      }
      fold_warp(terms);
    }
    if (gridDim.x != 1) {
      exchange<Writes>(terms);
    }
    return terms;
  }

 private:
  using word = cuda::atomic_ref<std::uint64_t, cuda::thread_scope_device>;
  static constexpr T missing = -T{0};

  template <std::size_t Count>
  __device__ static void fold_warp(std::array<T, Count>& sums) {
#pragma unroll
    for (int bit = 1; bit < int{lanes}; bit *= 2) {
#pragma unroll
      for (T& sum : sums) {
        sum = add_rounded(sum, __shfl_xor_sync(~0U, sum, bit));
      }
    }
  }

  [[nodiscard]] __device__ std::uint64_t* next_box() {
    return ++round_ % 2 == 0 ? mail_ : mail_ + box_words;
  }
  [[nodiscard]] __device__ std::uint64_t stamped(std::uint32_t bits) const {
    return (std::uint64_t{round_} << 32U) | bits;
  }
  [[nodiscard]] __device__ std::uint32_t await(std::uint64_t& slot) const {
    std::uint64_t seen = 0;
    do {
      seen = word(slot).load(cuda::memory_order_relaxed);
    } while (seen >> 32U != round_);
    return static_cast<std::uint32_t>(seen);
  }

  /// From the block's sums in its first warp, to the grid's.
  template <writes_are Writes, std::size_t Count>
  __device__ void exchange(std::array<T, Count>& sums) {
    constexpr unsigned words = Count * words_of_sum;
    std::uint64_t* const box = next_box();
    std::uint32_t own[words];
    memcpy(own, &sums, sizeof(own));
    std::uint32_t mine = 0;
#pragma unroll
    for (unsigned k = 0; k < words; ++k) {
      mine = k == threadIdx.x ? own[k] : mine;
    }
    if (threadIdx.x < words) {
      word(box[(blockIdx.x * words) + threadIdx.x])
          .store(stamped(mine), Writes == writes_are::published ? cuda::memory_order_release
                                                                : cuda::memory_order_relaxed);
    }
    for (unsigned k = threadIdx.x; k < gridDim.x * words; k += blockDim.x) {
      shared_.words[k] = await(box[k]);
    }
    if (Writes == writes_are::published && threadIdx.x < gridDim.x * words) {
      cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_device);
    }
    __syncthreads();
    if (threadIdx.x < lanes) {
      static_assert(most_blocks == 4 * lanes);
#pragma unroll
      for (unsigned k = 0; k < Count; ++k) {
        const auto of = [&](unsigned nth) {
          const unsigned block = (4 * threadIdx.x) + nth;
          return block < gridDim.x ? shared_.of_block[(block * Count) + k] : missing;
        };
        sums[k] = add_rounded(add_rounded(of(0), of(1)), add_rounded(of(2), of(3)));
      }
      fold_warp(sums);
    }
  }

  std::uint64_t* mail_;
  shared& shared_;
  std::uint32_t round_;
};

}  // namespace sharded::detail::cg_steps
