#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/io/matrix_market.hpp>
#include <sharded/io/thread_team.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iosfwd>
#include <string_view>
#include <thread>
#include <utility>

namespace sharded::detail {

/// One thread reads the stream, and it cannot feed more.
inline constexpr std::size_t most_reading_threads = 16;

/// How a read shares out its work. No choice changes its outcome.
struct read_plan {
  /// The most that may work, the caller among them.
  std::size_t threads = std::min(available_threads(), most_reading_threads);
  /// The text of one task: with its entries, it fits in a core's cache.
  std::size_t block_bytes = std::size_t{1} << 18U;
  thread_starter start_thread = [](std::function<void()> body) {
    return std::thread(std::move(body));
  };
};

/// `read_matrix_market`, by a given plan.
template <sparse_value T>
[[nodiscard]] host_csr<T> read_matrix(std::istream& in, std::string_view name,
                                      const read_options& options, const read_plan& plan);

}  // namespace sharded::detail
