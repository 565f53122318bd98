#include <sharded/detail/kernels/entries.hpp>
#include <sharded/detail/kernels/sorted_runs.hpp>

#include "core/element_types.hpp"
#include "sparse/transpose_kernels.hpp"

namespace sharded::detail {
namespace {

struct count_below {
  const std::int32_t* sorted;
  std::size_t count;
  std::int64_t* offsets;

  SHARDED_FN void operator()(std::size_t column) const {
    offsets[column] = static_cast<std::int64_t>(first_failing(
        std::size_t{0}, count,
        [this, column](std::size_t k) { return static_cast<std::size_t>(sorted[k]) < column; }));
  }
};

struct find_row {
  const std::int64_t* offsets;
  std::size_t row_count;
  const std::uint64_t* sources;
  std::int32_t* rows;

  SHARDED_FN void operator()(std::size_t k) const {
    const auto entry = static_cast<std::int64_t>(sources[k]);
    rows[k] = static_cast<std::int32_t>(
        first_failing(std::size_t{0}, row_count,
                      [this, entry](std::size_t row) { return offsets[row + 1] <= entry; }));
  }
};

template <class T>
struct gather_value {
  value_slices<T> slices;
  const std::uint64_t* sources;
  T* values;

  SHARDED_FN void operator()(std::size_t k) const {
    const std::uint64_t entry = sources[k];
    for (std::size_t i = 0; i < value_slices<T>::capacity; ++i) {
      // An entry before the slice wraps around to a large index.
      if (const std::size_t index = entry - slices.first[i]; index < slices.size[i]) {
        values[k] = slices.data[i][index];
      }
    }
  }
};

}  // namespace

task_entries count_columns_below(std::span<const std::int32_t> sorted,
                                 std::span<std::int64_t> offsets) {
  return make_index_entries(offsets.size(),
                            count_below{sorted.data(), sorted.size(), offsets.data()});
}

task_entries find_source_rows(std::span<const std::int64_t> offsets,
                              std::span<const std::uint64_t> sources,
                              std::span<std::int32_t> rows) {
  return make_index_entries(
      sources.size(), find_row{offsets.data(), offsets.size() - 1, sources.data(), rows.data()});
}

template <sparse_value T>
task_entries gather_values(const value_slices<T>& slices, std::span<const std::uint64_t> sources,
                           T* values) {
  return make_index_entries(sources.size(), gather_value<T>{slices, sources.data(), values});
}

SHARDED_INSTANTIATE(REAL, gather_values);

}  // namespace sharded::detail
