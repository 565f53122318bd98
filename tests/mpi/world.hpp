#pragma once

#include <sharded/mpi.hpp>

#include "spec/model/rows.hpp"
#include "tests/support/matrices.hpp"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <source_location>
#include <span>
#include <string_view>
#include <vector>

// Every rank runs every case. A case uses CHECK and not REQUIRE, which would leave the others
// waiting.
namespace sharded::test {

/// `MPI_COMM_WORLD`. The first call starts MPI.
[[nodiscard]] MPI_Comm world();
[[nodiscard]] std::size_t world_rank();
[[nodiscard]] std::size_t world_size();
[[nodiscard]] inline bool is_last_rank() {
  return world_rank() + 1 == world_size();
}

/// One case on one rank. Every rank draws the same numbers, and has its own places and schedule.
struct trial {
  const place_group& group;
  const mpi_communicator& comm;
  std::size_t index;
  std::mt19937_64 random;

  [[nodiscard]] std::size_t draw(std::size_t low, std::size_t high) {
    return low + (random() % (high - low + 1));
  }
  /// The first index of each rank, and then `total`. In some cases one rank has none.
  [[nodiscard]] std::vector<std::size_t> draw_starts(std::size_t total);
};

/// A communicator whose transport only enqueues, if the backend has one. On a GPU that is NCCL. On
/// the CPU, whose tasks run as they are enqueued, it is a task that calls MPI. So it is on the
/// simulator if there is one process, since the tasks of several would wait for each other.
[[nodiscard]] mpi_communicator direct_communicator(
    const place_group& group, std::chrono::seconds timeout = std::chrono::seconds(60));

enum class transports : std::uint8_t { mpi, direct, both };

void run_trial(std::size_t index, const std::function<void(trial&)>& body,
               transports over = transports::mpi);
/// Runs that many cases, or half of them on a GPU, which the processes take turns on.
void run_trials(std::size_t cases, const std::function<void(trial&)>& body,
                transports over = transports::mpi);

/// This rank's part, with `width` elements for each index.
template <class T>
[[nodiscard]] std::vector<T> own_part(const std::vector<T>& whole,
                                      std::span<const std::size_t> starts, std::size_t width = 1) {
  const auto at = [&](std::size_t rank) {
    return whole.begin() + static_cast<std::ptrdiff_t>(starts[rank] * width);
  };
  return {at(world_rank()), at(world_rank() + 1)};
}

template <sparse_value T>
[[nodiscard]] row_block<T> own_rows(const host_csr<T>& whole, std::span<const std::size_t> starts) {
  row_block<T> block{.cols = whole.cols};
  for (std::size_t row = starts[world_rank()]; row < starts[world_rank() + 1]; ++row) {
    const auto [first, last] = std::pair(whole.offsets[row], whole.offsets[row + 1]);
    block.colinds.insert(block.colinds.end(), whole.colinds.begin() + first,
                         whole.colinds.begin() + last);
    block.values.insert(block.values.end(), whole.values.begin() + first,
                        whole.values.begin() + last);
    block.offsets.push_back(static_cast<std::int64_t>(block.nnz()));
  }
  return block;
}

/// With no help from `scatter_from_host`.
template <class T>
[[nodiscard]] distributed_vector<T> spread(const trial& on, const std::vector<T>& whole,
                                           std::span<const std::size_t> starts,
                                           std::size_t width = 1) {
  const std::vector<T> own = own_part(whole, starts, width);
  auto vector = distributed_vector<T>::allocate(on.group, on.comm, own.size());
  vector.local().copy_from_host(own);
  return vector;
}

/// Unsorted, with repeats and some long rows. Most columns lie near the diagonal, so that a rank
/// has rows of both kinds.
template <sparse_value T>
[[nodiscard]] host_csr<T> draw_nearly_banded(trial& on, std::size_t rows, std::size_t cols) {
  std::vector<std::size_t> lengths(rows);
  for (std::size_t& length : lengths) {
    length = on.draw(0, on.draw(0, 40) == 0 ? 700 : 6);
  }
  host_csr<T> matrix = matrix_with_rows<T>(lengths, cols, on.random());
  model::for_each_entry(host_csr<T>(matrix), [&](std::size_t row, std::size_t column,
                                                 std::size_t k) {
    if (row % 7 != 0) {
      matrix.colinds[k] = static_cast<std::int32_t>(((row * cols / rows) + (column % 4)) % cols);
    }
  });
  return matrix;
}

/// Equal shares.
[[nodiscard]] std::vector<std::size_t> even_starts(std::size_t total);

/// Checks that the call throws a `collective_error` of that rank, code and words.
void check_all_throw(std::size_t rank, error_code code,
                     std::initializer_list<std::string_view> words,
                     const std::function<void()>& call,
                     std::source_location where = std::source_location::current());

}  // namespace sharded::test
