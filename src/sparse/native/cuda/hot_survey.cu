#include <sharded/detail/core/checks.hpp>

#include "sparse/native/cuda/hot_survey.cuh"
#include "sparse/native/cuda/plan_steps.cuh"

namespace sharded::detail::native {
namespace {

constexpr unsigned survey_threads = 256;

/// A column under its count, so that the greatest is the most used. Zero is none.
using ranked_column = unsigned long long;  // NOLINT(*-runtime-int): as `atomicMax` takes it.

[[nodiscard]] __device__ std::size_t thread_index() {
  return (std::size_t{blockIdx.x} * survey_threads) + threadIdx.x;
}

__global__ void count_columns(const std::int32_t* colinds, std::size_t nnz, unsigned* counts) {
  if (const std::size_t k = thread_index(); k < nnz) {
    atomicAdd(counts + colinds[k], 1U);
  }
}

/// Whichever column loses the contest for its bucket's first place enters that for the second.
/// Unused columns take part too, so that a bucket's tags are always of its own columns.
__global__ void rank_columns(const unsigned* counts, std::size_t cols, const column_hash hash,
                             ranked_column* ranks) {
  if (const std::size_t column = thread_index(); column < cols) {
    ranked_column* const places =
        ranks + (std::size_t{2} * hash.bucket(static_cast<std::int32_t>(column)));
    const ranked_column own = ranked_column{counts[column] + 1} << 32U | column;
    atomicMax(places + 1, ::min(own, atomicMax(places, own)));
  }
}

__global__ void pair_columns(const ranked_column* ranks, unsigned buckets, column_pair* pairs,
                             unsigned* entries) {
  if (const std::size_t bucket = thread_index(); bucket < buckets) {
    const ranked_column first = ranks[2 * bucket];
    const ranked_column second = ranks[(2 * bucket) + 1];
    const auto count = [](ranked_column rank) {
      return rank == 0 ? 0 : static_cast<unsigned>(rank >> 32U) - 1;
    };
    pairs[bucket] = {static_cast<std::int32_t>(first),
                     static_cast<std::int32_t>(second == 0 ? first : second)};
    atomicAdd(entries, count(first) + count(second));
  }
}

}  // namespace

hot_columns find_hot_columns(const shard_matrix& shard, const column_hash& hash,
                             const origin& from) {
  const plan_steps steps(shard, from);
  hot_columns hot{.pairs = steps.allocate<column_pair>(hash.buckets())};
  const auto counts = steps.allocate<unsigned>(shard.cols);
  const auto ranks = steps.allocate<ranked_column>(2 * hot.pairs.size());
  const auto tally = steps.allocate<unsigned>(1);
  const auto blocks = [](std::size_t threads) {
    return static_cast<unsigned>(ceil_div(threads, survey_threads));
  };
  steps.launch({counts.memory(), ranks.memory(), tally.memory(), hot.pairs.memory()},
               [&](native_stream on) {
                 for (const region& zeroed : {counts.memory(), ranks.memory(), tally.memory()}) {
                   // The backend reports a failure, from the last error.
                   static_cast<void>(cudaMemsetAsync(zeroed.data, 0, zeroed.bytes, on));
                 }
                 count_columns<<<blocks(shard.nnz), survey_threads, 0, on>>>(
                     steps.colinds(), shard.nnz, counts.data());
                 rank_columns<<<blocks(shard.cols), survey_threads, 0, on>>>(
                     counts.data(), shard.cols, hash, ranks.data());
                 pair_columns<<<blocks(hash.buckets()), survey_threads, 0, on>>>(
                     ranks.data(), hash.buckets(), hot.pairs.data(), tally.data());
               });
  unsigned entries = 0;
  tally.download({&entries, 1}, from);
  hot.entries = entries;
  return hot;
}

}  // namespace sharded::detail::native
