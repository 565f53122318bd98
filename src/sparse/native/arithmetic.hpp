#pragma once

#include <sharded/core/config.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/core/numbers.hpp>

#include "sparse/engine.hpp"

#include <cstddef>
#include <cstdint>

// What the host and the GPU share of the arithmetic that spec/arithmetic.md defines.
namespace sharded::detail::native {

/// A row is dealt into one lane, a team's lanes or a warp's, by its length alone.
inline constexpr unsigned max_sequential_row = 32;
inline constexpr unsigned max_team_row = 256;
inline constexpr unsigned team_lanes = 8;
inline constexpr unsigned warp_lanes = 32;
/// A longer row is cut into chunks of this length, whose sums are dealt into a warp's lanes.
inline constexpr unsigned chunk_entries = 1024;

template <sparse_value T>
struct csr_view {
  std::size_t rows;
  const std::int32_t* offsets;
  const std::int32_t* colinds;
  const T* values;
};

/// The new value of an element of y. It is not read when beta is zero.
template <sparse_value T>
[[nodiscard]] SHARDED_FN T scaled(T sum, const T* y, T alpha, T beta) noexcept {
  const T product = multiply_rounded(alpha, sum);
  return beta == T{0} ? product : add_rounded(product, multiply_rounded(beta, *y));
}

template <sparse_value T>
[[nodiscard]] csr_view<T> view_of(const shard_matrix& shard) noexcept {
  return {.rows = shard.rows,
          .offsets = shard.offsets.as<const std::int32_t>(),
          .colinds = shard.colinds.as<const std::int32_t>(),
          .values = shard.values.as<const T>()};
}

}  // namespace sharded::detail::native
