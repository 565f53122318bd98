#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// The tasks of a transposition. `sources` gives, for entries of the transpose, the index of each in
// the original.
namespace sharded::detail {

/// `offsets[c]` = how many of the sorted columns are below c.
[[nodiscard]] task_entries count_columns_below(std::span<const std::int32_t> sorted,
                                               std::span<std::int64_t> offsets);

/// `rows[k]` = the row, by the original's `offsets`, that holds the entry `sources[k]`.
[[nodiscard]] task_entries find_source_rows(std::span<const std::int64_t> offsets,
                                            std::span<const std::uint64_t> sources,
                                            std::span<std::int32_t> rows);

/// Some consecutive shards of the original's values. They travel in a kernel's arguments, so that
/// nothing has to be uploaded when either matrix has moved.
template <sparse_value T>
struct value_slices {
  static constexpr std::size_t capacity = 8;

  std::array<const T*, capacity> data{};
  std::array<std::size_t, capacity> first{};
  std::array<std::size_t, capacity> size{};
};

/// `values[k]` = the original's entry `sources[k]`, where that is in one of the slices.
template <sparse_value T>
[[nodiscard]] task_entries gather_values(const value_slices<T>& slices,
                                         std::span<const std::uint64_t> sources, T* values);

}  // namespace sharded::detail
