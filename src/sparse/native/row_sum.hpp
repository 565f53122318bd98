#pragma once

#include <sharded/detail/core/checks.hpp>

#include "sparse/native/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

// A row's sum by one thread, in the order of spec/arithmetic.md. `Terms` gives the kth term as
// `terms(k)`, and those from the kth on as `terms.from(k)`.
namespace sharded::detail::native {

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

template <class Terms>
[[nodiscard]] SHARDED_FN auto chunk_sum(const Terms terms, std::size_t length) noexcept {
  if (length <= max_sequential_row) {
    return sum_in_lanes<1>(length, terms);
  }
  return length <= max_team_row ? sum_in_lanes<team_lanes>(length, terms)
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

}  // namespace sharded::detail::native
