#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/io/matrix_shape.hpp>
#include <sharded/io/thread_team.hpp>
#include <sharded/io/triplets.hpp>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace sharded::detail {

/// Adds a repeated entry to `sum`. False if that overflows.
template <sparse_value T>
[[nodiscard]] bool add_repeat(T& sum, T value) {
  const bool finite = std::isfinite(sum) && std::isfinite(value);
  sum += value;
  return !finite || std::isfinite(sum);
}

[[noreturn]] void reject_sum(std::string_view where, std::size_t row, std::int32_t col);

/// The scratch memory that sorting a row takes for each of its entries.
template <sparse_value T>
inline constexpr std::size_t sort_bytes = (2 * sizeof(T)) + sizeof(std::size_t);

/// Rows with ascending columns. Entries of one position are summed in the order given.
/// Messages start with `where`.
template <sparse_value T>
[[nodiscard]] host_csr<T> assemble(matrix_shape shape, const triplets<T>& entries,
                                   thread_team& team, std::string_view where);

}  // namespace sharded::detail
