#pragma once

#include <sharded/mpi.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// All of the command's processes. Each call but the first three is collective. A failure of MPI
// itself ends the job, by the default handler of MPI_COMM_WORLD.
namespace sharded::cli::world {

[[nodiscard]] std::size_t rank();
[[nodiscard]] std::size_t size();
[[nodiscard]] inline bool is_root() {
  return rank() == 0;
}

/// How many share this one's machine, itself included.
[[nodiscard]] std::size_t size_on_machine();

/// The result of a step that makes no collective call. If it throws on any rank, all of them throw.
template <std::invocable Step>
[[nodiscard]] std::invoke_result_t<Step> together(const Step& step) {
  if constexpr (std::is_void_v<std::invoke_result_t<Step>>) {
    fail_together(MPI_COMM_WORLD, step);
  } else {
    std::optional<std::invoke_result_t<Step>> result;
    fail_together(MPI_COMM_WORLD, [&] { result.emplace(step()); });
    return std::move(result).value();
  }
}

/// The same for a step of rank 0 alone. The others get an empty result.
template <std::invocable Step>
[[nodiscard]] std::invoke_result_t<Step> on_root(const Step& step) {
  return together([&] { return is_root() ? step() : std::invoke_result_t<Step>(); });
}

/// The least of the ranks' values.
[[nodiscard]] std::uint64_t least(std::uint64_t own);

/// Whether it holds on every rank.
[[nodiscard]] inline bool on_all(bool own) {
  return least(own ? 1 : 0) == 1;
}

/// The text of one rank.
[[nodiscard]] std::string text_of(std::size_t sender, std::string own);

template <class T>
concept plain_bytes = std::is_trivially_copyable_v<T> && std::default_initializable<T>;

/// Each rank's value on rank 0, and none elsewhere.
template <plain_bytes T>
[[nodiscard]] std::vector<T> gather(const T& own) {
  std::vector<T> all(is_root() ? size() : 0);
  MPI_Gather(&own, sizeof(T), MPI_BYTE, all.data(), sizeof(T), MPI_BYTE, 0, MPI_COMM_WORLD);
  return all;
}

/// Passes a value through each rank's `update` in rank order. Rank 0 gets the last one's.
template <plain_bytes T, std::invocable<T&> Update>
[[nodiscard]] T relay(const Update& update) {
  const auto own = static_cast<int>(rank());
  const auto count = static_cast<int>(size());
  T value{};
  const auto receive = [&](int from) {
    MPI_Recv(&value, sizeof(T), MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  };
  if (own != 0) {
    receive(own - 1);
  }
  update(value);
  MPI_Send(&value, sizeof(T), MPI_BYTE, (own + 1) % count, 0, MPI_COMM_WORLD);
  if (own == 0) {
    receive(count - 1);
  }
  return value;
}

}  // namespace sharded::cli::world
