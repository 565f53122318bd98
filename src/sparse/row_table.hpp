#pragma once

#include <sharded/detail/kernels/sorted_runs.hpp>

#include "array/buffer.hpp"
#include "sparse/csr_state.hpp"

#include <cstddef>
#include <cstdint>

// How a kernel on one place finds any row of a matrix, whichever shard holds it.
namespace sharded::detail {

struct sparse_row {
  const std::int32_t* columns;
  const void* values;
  std::uint32_t length;

  /// The first entry in that column or a later one.
  [[nodiscard]] SHARDED_FN std::uint32_t lower_bound(std::int64_t column) const {
    return first_failing(0U, length, [&](std::uint32_t k) { return columns[k] < column; });
  }
  template <sparse_value T>
  [[nodiscard]] SHARDED_FN T value(std::uint32_t k) const {
    return static_cast<const T*>(values)[k];
  }
  /// Zero if the row stores none.
  template <sparse_value T>
  [[nodiscard]] SHARDED_FN T value_in_column(std::size_t column) const {
    const std::uint32_t k = lower_bound(static_cast<std::int64_t>(column));
    return k < length && static_cast<std::size_t>(columns[k]) == column ? value<T>(k) : 0;
  }
};

struct shard_rows {
  std::size_t end_row;
  const std::int32_t* offsets_end;  ///< At the last of them.
  const std::int32_t* colinds;
  const std::byte* values;
};

struct matrix_rows {
  shard_rows first;  ///< It is often the only one, and is then found with no load.
  const shard_rows* later;
  unsigned later_count;
  unsigned value_bytes;

  [[nodiscard]] SHARDED_FN sparse_row operator[](std::size_t row) const {
    if (row < first.end_row) {
      return row_in(first, row);
    }
    const auto ends_before = [&](unsigned i) { return later[i].end_row <= row; };
    return row_in(later[first_failing(0U, later_count - 1, ends_before)], row);
  }

 private:
  [[nodiscard]] SHARDED_FN sparse_row row_in(const shard_rows& shard, std::size_t row) const {
    const std::int32_t* const offsets = shard.offsets_end - (shard.end_row - row);
    const auto begin = static_cast<std::size_t>(offsets[0]);
    return {shard.colinds + begin, shard.values + (begin * value_bytes),
            static_cast<std::uint32_t>(offsets[1] - offsets[0])};
  }
};

/// Keeps the table that a `matrix_rows` points at. It is valid until the matrix is split anew.
class row_table {
 public:
  row_table() = default;
  /// Blocks if more than the first shard has rows.
  row_table(const csr_state& matrix, const origin& from);

  [[nodiscard]] const matrix_rows& rows() const noexcept { return rows_; }
  /// Tells a step that it reads the table, and all the indices of the matrix.
  void declare_indices(step& task, const csr_state& matrix) const;
  static void declare_values(step& task, const csr_state& matrix);

 private:
  buffer<shard_rows> later_;
  matrix_rows rows_{};
};

}  // namespace sharded::detail
