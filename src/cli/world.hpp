#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// The command's processes: how they were launched, and collectives that also work for one alone.
namespace sharded::cli {

#if defined(SHARDED_HAS_MPI)
inline constexpr bool built_with_mpi = true;
#else
inline constexpr bool built_with_mpi = false;
#endif
#if defined(SHARDED_HAS_NCCL)
inline constexpr bool built_with_nccl = true;
#else
inline constexpr bool built_with_nccl = false;
#endif

/// Empty if the variable is not set.
[[nodiscard]] std::string_view environment(const char* name);

/// How this process was started, by the variables that mpirun and its like set.
enum class launch : std::uint8_t {
  direct,   ///< By no launcher.
  alone,    ///< As a launcher's only process.
  several,  ///< With others.
  unknown,  ///< By a launcher that does not say how many it started.
};

[[nodiscard]] launch how_launched();

// The processes of MPI_COMM_WORLD between `start` and `finish`, and otherwise this one alone. A
// failure of MPI itself ends the job.
namespace world {

/// Starts MPI, in a build that has it, and leaves it running if it knows of other processes.
void start();
void finish();
/// Ends every process. Only one of several may call it.
void abort(int status);

[[nodiscard]] std::size_t rank();
[[nodiscard]] std::size_t size();
[[nodiscard]] inline bool is_root() {
  return rank() == 0;
}

/// Among the processes that share this one's machine.
[[nodiscard]] std::size_t local_rank();
[[nodiscard]] std::size_t local_size();
/// The cores that any of them may use. Zero for a process that is alone.
[[nodiscard]] std::size_t local_cores();

// The rest are collective.

void run_together(const std::function<void()>& step);
void all_gather_bytes(std::span<const std::byte> own, std::span<std::byte> all);
void broadcast_bytes(std::size_t sender, std::span<std::byte> bytes);

/// The result of a step that makes no collective call. If it throws on any rank, all of them throw.
template <std::invocable Step>
[[nodiscard]] std::invoke_result_t<Step> together(const Step& step) {
  if constexpr (std::is_void_v<std::invoke_result_t<Step>>) {
    run_together(step);
  } else {
    std::optional<std::invoke_result_t<Step>> result;
    run_together([&] { result.emplace(step()); });
    return std::move(result).value();
  }
}

/// The same for a step of rank 0 alone. The others get an empty result.
template <std::invocable Step>
[[nodiscard]] std::invoke_result_t<Step> on_root(const Step& step) {
  return together([&] { return is_root() ? step() : std::invoke_result_t<Step>(); });
}

template <class T>
concept trivial_value = std::is_trivially_copyable_v<T> && std::default_initializable<T>;

/// The value of each rank.
template <trivial_value T>
[[nodiscard]] std::vector<T> all_gather(const T& own) {
  std::vector<T> all(size());
  all_gather_bytes(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(all)));
  return all;
}

/// The least of the ranks' values.
[[nodiscard]] inline std::uint64_t min(std::uint64_t own) {
  return std::ranges::min(all_gather(own));
}

/// The first index of each rank and then the total, given how many each has.
[[nodiscard]] std::vector<std::size_t> offsets(std::size_t count);

/// Whether it holds on every rank.
[[nodiscard]] inline bool all_of(bool own) {
  return min(own ? 1 : 0) == 1;
}

/// The text of one rank.
[[nodiscard]] std::string broadcast(std::size_t sender, std::string own);

/// Passes a value through each rank's `update` in rank order.
template <trivial_value T, std::invocable<T&> Update>
[[nodiscard]] T relay(const Update& update) {
  T value{};
  for (std::size_t turn = 0; turn < size(); ++turn) {
    if (turn == rank()) {
      update(value);
    }
    broadcast_bytes(turn, std::as_writable_bytes(std::span(&value, 1)));
  }
  return value;
}

}  // namespace world
}  // namespace sharded::cli
