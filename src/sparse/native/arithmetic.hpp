#pragma once

#include <sharded/core/config.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/detail/core/checks.hpp>

#include "sparse/engine.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

// The arithmetic that spec/arithmetic.md defines, as the host and the GPU share it: how a row is
// dealt into lanes, its sum by one thread, and how that sum becomes an element of y.
namespace sharded::detail::native {

/// A row is dealt into one lane, a sub-warp's lanes or a warp's, by its length alone.
inline constexpr unsigned max_sequential_row = 32;
inline constexpr unsigned max_subwarp_row = 256;
inline constexpr unsigned subwarp_lanes = 8;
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

template <sparse_value T>
[[nodiscard]] csr_view<T> view_of(const shard_matrix& shard) noexcept {
  return {.rows = shard.rows,
          .offsets = shard.offsets.as<const std::int32_t>(),
          .colinds = shard.colinds.as<const std::int32_t>(),
          .values = shard.values.as<const T>()};
}

/// Deals `term(0)` to `term(count - 1)` into lanes, sums each in order and folds them pairwise.
template <std::size_t Lanes, class Term>
[[nodiscard]] SHARDED_FN auto sum_in_lanes(std::size_t count, const Term& term) noexcept {
  std::array<decltype(term(0)), Lanes> lanes{};
  for (std::size_t k = 0; k < count; ++k) {
    lanes[k % Lanes] = add_rounded(lanes[k % Lanes], term(k));
  }
  for (std::size_t half = Lanes / 2; half != 0; half /= 2) {
    for (std::size_t lane = 0; lane < half; ++lane) {
      lanes[lane] = add_rounded(lanes[lane], lanes[lane + half]);
    }
  }
  return lanes[0];
}

/// Here and below, `Terms` gives the kth term as `terms(k)`, and those from the kth on as
/// `terms.from(k)`.
template <class Terms>
[[nodiscard]] SHARDED_FN auto chunk_sum(const Terms terms, std::size_t length) noexcept {
  if (length <= max_sequential_row) {
    return sum_in_lanes<1>(length, terms);
  }
  return length <= max_subwarp_row ? sum_in_lanes<subwarp_lanes>(length, terms)
                                   : sum_in_lanes<warp_lanes>(length, terms);
}

template <class Terms>
struct chunk_sums {
  Terms terms;
  std::size_t length;

  SHARDED_FN auto operator()(std::size_t chunk) const noexcept {
    const std::size_t first = chunk * chunk_entries;
    return chunk_sum(terms.from(first), std::min(std::size_t{chunk_entries}, length - first));
  }
};

// Out of line, so that a loop over short rows keeps its registers.
template <class Terms>
[[nodiscard, gnu::noinline]] SHARDED_FN auto long_row_sum(const Terms terms,
                                                          std::size_t length) noexcept {
  if (length <= chunk_entries) {
    return chunk_sum(terms, length);
  }
  return sum_in_lanes<warp_lanes>(ceil_div(length, chunk_entries),
                                  chunk_sums<Terms>{terms, length});
}

template <class Terms>
[[nodiscard]] SHARDED_FN inline auto row_sum(const Terms terms, std::size_t length) noexcept {
  return length <= max_sequential_row ? sum_in_lanes<1>(length, terms)
                                      : long_row_sum(terms, length);
}

/// The sum of one row's terms, out of those of all the entries.
template <class Terms>
[[nodiscard]] SHARDED_FN inline auto row_sum(const Terms& all, const std::int32_t* offsets,
                                             std::size_t row) noexcept {
  const auto first = static_cast<std::size_t>(offsets[row]);
  return row_sum(all.from(first), static_cast<std::size_t>(offsets[row + 1]) - first);
}

/// The new value of an element of y. It is not read when beta is zero.
template <sparse_value T>
[[nodiscard]] SHARDED_FN T scaled(T sum, const T* y, T alpha, T beta) noexcept {
  const T product = multiply_rounded(alpha, sum);
  return beta == T{0} ? product : add_rounded(product, multiply_rounded(beta, *y));
}

}  // namespace sharded::detail::native
