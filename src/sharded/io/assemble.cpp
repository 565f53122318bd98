#include <sharded/io/host_memory.hpp>
#include <sharded/io/triplets.hpp>

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

namespace sharded::detail {
namespace {

/// A stable counting sort by row.
template <sparse_value T>
host_csr<T> group_by_row(matrix_shape shape, const triplets<T>& entries) {
  host_csr<T> matrix = with_room<T>(shape.rows, shape.cols, entries.size());
  matrix.offsets.resize(shape.rows + 1);
  matrix.colinds.resize(entries.size());
  matrix.values.resize(entries.size());
  // Each row's slot holds its count, then its start, and once it is filled its end.
  const std::span<std::int64_t> slots = std::span(matrix.offsets).subspan(1);
  for (const triplet<T>& entry : entries.all()) {
    ++slots[static_cast<std::size_t>(entry.row)];
  }
  std::exclusive_scan(slots.begin(), slots.end(), slots.begin(), std::int64_t{0});
  for (const triplet<T>& entry : entries.all()) {
    const auto at = static_cast<std::size_t>(slots[static_cast<std::size_t>(entry.row)]++);
    matrix.colinds[at] = entry.col;
    matrix.values[at] = entry.value;
  }
  return matrix;
}

template <sparse_value T>
struct ranked_entry {
  std::int32_t col;
  T value;
  std::size_t rank;
};

/// Stable, without the allocation that `std::stable_sort` would make for each row.
template <sparse_value T>
void sort_row(std::span<std::int32_t> columns, std::span<T> values,
              std::vector<ranked_entry<T>>& scratch) {
  if (std::ranges::is_sorted(columns)) {
    return;
  }
  scratch.resize(columns.size());
  for (std::size_t k = 0; k < columns.size(); ++k) {
    scratch[k] = {.col = columns[k], .value = values[k], .rank = k};
  }
  std::ranges::sort(scratch, [](const ranked_entry<T>& a, const ranked_entry<T>& b) {
    return a.col != b.col ? a.col < b.col : a.rank < b.rank;
  });
  for (std::size_t k = 0; k < columns.size(); ++k) {
    columns[k] = scratch[k].col;
    values[k] = scratch[k].value;
  }
}

}  // namespace

template <sparse_value T>
host_csr<T> assemble(matrix_shape shape, const triplets<T>& entries) {
  host_csr<T> matrix = group_by_row(shape, entries);
  const std::span columns(matrix.colinds);
  const std::span values(matrix.values);
  std::vector<ranked_entry<T>> scratch;
  std::size_t next = 0;
  std::size_t kept = 0;
  for (std::int64_t& row_end : std::span(matrix.offsets).subspan(1)) {
    const auto end = static_cast<std::size_t>(row_end);
    sort_row(columns.subspan(next, end - next), values.subspan(next, end - next), scratch);
    for (const std::size_t row_start = kept; next < end; ++next) {
      if (kept > row_start && columns[kept - 1] == columns[next]) {
        values[kept - 1] += values[next];
      } else {
        columns[kept] = columns[next];
        values[kept++] = values[next];
      }
    }
    row_end = static_cast<std::int64_t>(kept);
  }
  matrix.colinds.resize(kept);
  matrix.values.resize(kept);
  return matrix;
}

template host_csr<float> assemble(matrix_shape, const triplets<float>&);
template host_csr<double> assemble(matrix_shape, const triplets<double>&);

}  // namespace sharded::detail
