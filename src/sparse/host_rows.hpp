#pragma once

#include <sharded/core/host_csr.hpp>

#include "comm/process_group.hpp"

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace sharded::detail {

/// Some rows of a matrix on the host, with global indices, as they pass between processes.
struct host_rows {
  std::vector<std::int64_t> rows{};
  std::vector<std::size_t> offsets{0};
  std::vector<std::int64_t> columns{};
  std::vector<double> values{};  ///< They hold a float exactly. Empty for a pattern.

  [[nodiscard]] std::span<const std::int64_t> columns_of(std::size_t k) const noexcept {
    return std::span(columns).subspan(offsets[k], offsets[k + 1] - offsets[k]);
  }
  /// Adds row k of another. If it has the index of the last row, it continues that one.
  void append(const host_rows& other, std::size_t k);
};

/// Sends each rank its rows, which lie in rank order with these counts. Returns those that have
/// come, in the same order. Collective.
[[nodiscard]] host_rows deliver_rows(const process_group& processes, const host_rows& outgoing,
                                     std::span<const std::size_t> counts, std::string_view call);

template <sparse_value T>
[[nodiscard]] std::vector<T> rounded_values(std::vector<double> values) {
  if constexpr (std::same_as<T, double>) {
    return values;
  } else {
    std::vector<T> narrow(values.size());
    std::ranges::transform(values, narrow.begin(), [](double v) { return static_cast<T>(v); });
    return narrow;
  }
}

/// Sorts them, and drops the repeats.
template <std::integral Index>
void make_set(std::vector<Index>& indices) {
  std::ranges::sort(indices);
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  indices.shrink_to_fit();
}

/// Refuses a count of rows or columns that 32 bits cannot number.
void check_fits_process(std::size_t count, std::string_view what, std::string_view call);

}  // namespace sharded::detail
