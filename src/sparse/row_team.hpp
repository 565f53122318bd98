#pragma once

#include <sharded/detail/kernels/entries.hpp>

#if defined(__CUDACC__)
#include <sharded/detail/kernels/cuda/tree.cuh>
#endif

#include <concepts>
#include <cstddef>
#include <cstdint>

// One source for a kernel in which a few lanes work on each row: part of a warp on a GPU, and one
// thread on the host. All lanes of a team make each of its calls, but for `claim` and `set_bits`.
namespace sharded::detail::teams {

template <class Team>
concept row_team = requires(const Team team, std::int32_t* slot, std::uint32_t* word) {
  { Team::lanes } -> std::convertible_to<unsigned>;
  /// The entries of a row that its fast memory holds: a power of two, and at least `lanes`.
  { Team::capacity } -> std::convertible_to<unsigned>;
  { team.lane } -> std::convertible_to<unsigned>;
  team.sync();
  /// The value of that lane.
  { team.shuffle(0U, 0U) } -> std::same_as<unsigned>;
  /// A bit for each lane.
  { team.ballot(true) } -> std::same_as<unsigned>;
  /// Of the values of all lanes.
  { team.least(0) } -> std::same_as<std::int32_t>;
  /// An atomic compare-and-swap, and an atomic or.
  { team.claim(slot, -1, 0) } -> std::same_as<std::int32_t>;
  team.set_bits(word, 1U);
};

struct one_thread {
  static constexpr unsigned lanes = 1;
  static constexpr unsigned capacity = 512;
  static constexpr unsigned lane = 0;

  SHARDED_FN static void sync() {}
  template <class T>
  [[nodiscard]] SHARDED_FN static T shuffle(const T& value, unsigned /*from*/) {
    return value;
  }
  [[nodiscard]] SHARDED_FN static unsigned ballot(bool holds) { return holds ? 1 : 0; }
  [[nodiscard]] SHARDED_FN static std::int32_t least(std::int32_t value) { return value; }
  SHARDED_FN static std::int32_t claim(std::int32_t* slot, std::int32_t empty, std::int32_t value) {
    const std::int32_t old = *slot;
    *slot = old == empty ? value : old;
    return old;
  }
  SHARDED_FN static void set_bits(std::uint32_t* word, std::uint32_t bits) { *word |= bits; }
};

/// No team of eight lanes or more holds less.
inline constexpr unsigned least_capacity = 128;

[[nodiscard]] SHARDED_FN inline unsigned count_bits(std::uint32_t bits) {
#if defined(__CUDA_ARCH__)
  return static_cast<unsigned>(__popc(bits));
#else
  return static_cast<unsigned>(__builtin_popcount(bits));
#endif
}

/// Gives every lane the values of all, joined by an operator that commutes.
template <row_team Team, class T, class Join>
[[nodiscard]] SHARDED_FN T join_lanes(const Team& team, T value, const Join& join) {
  for (unsigned bit = Team::lanes / 2; bit != 0; bit /= 2) {
    value = join(value, team.shuffle(value, team.lane ^ bit));
  }
  return value;
}

/// The sum over this lane and those before it.
template <row_team Team>
[[nodiscard]] SHARDED_FN unsigned sum_through_lane(const Team& team, unsigned value) {
  for (unsigned distance = 1; distance < Team::lanes; distance *= 2) {
    const unsigned earlier = team.shuffle(value, (team.lane - distance) % Team::lanes);
    value += team.lane >= distance ? earlier : 0;
  }
  return value;
}

#if defined(__CUDACC__)
template <unsigned Lanes>
struct part_of_warp {
  static constexpr unsigned lanes = Lanes;
  static constexpr unsigned capacity = least_capacity / 8 * Lanes;

  unsigned lane;
  unsigned first;  ///< In the warp.

  [[nodiscard]] __device__ unsigned mask() const { return (~0U >> (32 - Lanes)) << first; }
  __device__ void sync() const { __syncwarp(mask()); }
  template <class T>
  [[nodiscard]] __device__ T shuffle(const T& value, unsigned from) const {
    auto parts = device::warp::words<T>::of(value);
    for (unsigned& word : parts.word) {
      word = __shfl_sync(mask(), word, static_cast<int>(first + from));
    }
    return parts.value();
  }
  [[nodiscard]] __device__ unsigned ballot(bool holds) const {
    return (__ballot_sync(mask(), holds ? 1 : 0) & mask()) >> first;
  }
  [[nodiscard]] __device__ std::int32_t least(std::int32_t value) const {
#if __CUDA_ARCH__ >= 800
    if constexpr (Lanes == device::warp::lanes) {
      value = __reduce_min_sync(~0U, value);
    } else
#endif
    {
      for (int bit = Lanes / 2; bit != 0; bit /= 2) {
        value = ::min(value, __shfl_xor_sync(mask(), value, bit));
      }
    }
    return value;
  }
  __device__ static std::int32_t claim(std::int32_t* slot, std::int32_t empty, std::int32_t value) {
    return atomicCAS(slot, empty, value);
  }
  __device__ static void set_bits(std::uint32_t* word, std::uint32_t bits) { atomicOr(word, bits); }
};

inline constexpr unsigned team_block_threads = 128;

template <unsigned Lanes, class Job>
__global__ void __launch_bounds__(team_block_threads)
    team_kernel(std::size_t count, const __grid_constant__ Job job) {
  using team = part_of_warp<Lanes>;
  constexpr unsigned teams_in_block = team_block_threads / Lanes;
  __shared__ typename Job::template fast_memory<team::capacity> memory[teams_in_block];
  const unsigned lane = threadIdx.x % Lanes;
  const std::size_t index = (std::size_t{blockIdx.x} * teams_in_block) + (threadIdx.x / Lanes);
  if (index < count) {
    job(team{lane, device::warp::lane() - lane}, index, memory[threadIdx.x / Lanes]);
  }
}
#endif

/// Calls `job(team, i, fast memory)` for each i below `count`, which is not zero. The type of that
/// memory is `Job::fast_memory<capacity>`, and a team on a GPU has at least `Job::least_lanes`.
template <class Job>
struct for_each_with_team {
  std::size_t count;
  std::size_t useful_lanes;  ///< About how many a team can keep busy.
  std::size_t work;          ///< About how many entries all of them read.
  Job job;

  [[nodiscard]] host_grid grid() const noexcept { return {.bytes = (count + work) * 64}; }

  void on_host(const host_launch& launch) const {
    typename Job::template fast_memory<one_thread::capacity> memory{};
    host::for_each_index(launch, count, [&](std::size_t i) { job(one_thread{}, i, memory); });
  }

#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    if constexpr (Job::least_lanes <= 4) {
      if (useful_lanes <= 4) {
        launch_teams<4>(launch);
        return;
      }
    }
    if (useful_lanes <= 8) {
      launch_teams<8>(launch);
    } else if (useful_lanes <= 16) {
      launch_teams<16>(launch);
    } else {
      launch_teams<32>(launch);
    }
  }

  template <unsigned Lanes>
  void launch_teams(const device_launch& launch) const {
    const auto grid_size = static_cast<unsigned>(ceil_div(count * Lanes, team_block_threads));
    team_kernel<Lanes><<<grid_size, team_block_threads, 0, launch.stream>>>(count, job);
  }
#endif
};

}  // namespace sharded::detail::teams
