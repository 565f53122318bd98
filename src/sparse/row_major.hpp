#pragma once

#include <sharded/core/config.hpp>
#include <sharded/detail/runtime/batch.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>

// Dense operands whose rows may have gaps between them.
namespace sharded::detail {

struct row_major {
  std::size_t element_size;
  std::size_t width;
  std::size_t stride;  ///< At least the width.

  [[nodiscard]] bool has_gaps() const noexcept { return stride != width; }
  /// From the first element of so many rows to the last.
  [[nodiscard]] std::size_t extent(std::size_t rows) const noexcept {
    return rows == 0 || width == 0 ? 0 : ((rows - 1) * stride) + width;
  }
  /// How many of the elements before `index` are in rows.
  [[nodiscard]] std::size_t packed_index(std::size_t index) const noexcept {
    return (index / stride * width) + std::min(index % stride, width);
  }
  /// The index of the nth element that is in a row.
  [[nodiscard]] SHARDED_FN std::size_t spread_index(std::size_t nth) const noexcept {
    return (nth / width * stride) + (nth % width);
  }
};

/// Part of such an operand. It may start and end anywhere in a row or a gap.
struct row_major_part {
  region memory;
  std::size_t first;  ///< The index of its first element, counted from the start of a row.
};

/// Orders the step on the part, and declares its rows but not its gaps.
void use_rows(step& work, const row_major& layout, const row_major_part& part, access_mode mode);

enum class packing : std::uint8_t { pack, unpack };

/// Adds a copy of the part's rows into, or out of, their position in `packed`, which has no gaps.
void copy_rows(batch& work, const stream& on, const row_major& layout, const row_major_part& part,
               const region& packed, packing direction);

/// Whether some byte is in a row of both. Parts of different strides count as their whole extents.
[[nodiscard]] bool rows_overlap(const row_major& a_layout, const row_major_part& a,
                                const row_major& b_layout, const row_major_part& b) noexcept;

}  // namespace sharded::detail
