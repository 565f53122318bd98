#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/sort.hpp>
#include <sharded/detail/kernels/entries.hpp>
#include <sharded/detail/kernels/sorted_runs.hpp>
#include <sharded/sparse/transpose.hpp>

#include "algorithm/temporaries.hpp"
#include "core/element_types.hpp"
#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "sparse/column_check.hpp"
#include "sparse/distributed_algebra.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <utility>

// Transposes a matrix by sorting its entries by column. The transpose keeps `sources`, the index in
// the original of each of its entries, so that a refresh only has to gather the values again.
namespace sharded {
namespace detail {
namespace {

template <class T>
std::span<T> elements_of(const region& memory) noexcept {
  return {memory.as<T>(), memory.bytes / sizeof(T)};
}

/// `offsets[c]` = how many of the sorted columns are below c.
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

/// The entries of a matrix, sorted by column.
struct column_order {
  std::vector<std::int64_t> offsets;
  sharded_array<std::uint64_t> sources;
};

column_order sort_by_column(located<place_group> group, const csr_state& matrix,
                            const origin& from) {
  const std::vector<placed_shard> layout = matrix.colinds().layout();
  // Contiguous, so that one search can range over all the sorted columns.
  const raw_array columns =
      raw_array::allocate(layout, element_type::of<std::int32_t>(), backing::contiguous, from);
  column_order order{.offsets = std::vector<std::int64_t>(matrix.shape().cols + 1),
                     .sources = as_array<std::uint64_t>(raw_array::allocate(
                         layout, element_type::of<std::uint64_t>(), backing::separate, from))};
  copy_between(matrix.colinds(), columns, blocking::no, from);
  iota(group, order.sources, 0, blocking::no);
  sort_by_key(group, as_array<std::int32_t>(columns), order.sources);

  const buffer<std::int64_t> offsets(layout.front().home, order.offsets.size(), from);
  const std::span sorted(reinterpret_cast<const std::int32_t*>(columns.contiguous_data(from.label)),
                         columns.size());
  batch work(internals::state(*group), from);
  const count_below body{sorted.data(), sorted.size(), offsets.data()};
  work.add(layout.front().home, make_index_entries(offsets.size(), body))
      .uses_range(columns.regions(0, columns.size()), access_mode::read)
      .writes(offsets.memory());
  work.run(blocking::no);
  offsets.download(order.offsets, from);
  return order;
}

/// `rows[k]` = the row, by the original's `offsets`, that holds the entry `sources[k]`.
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

void write_columns(const csr_state& original, const csr_state& transposed, const origin& from) {
  const std::span<const std::int64_t> host = original.host_shape()->offsets;
  const buffer<std::int64_t> offsets(transposed.shard(0).home, host.size(), from);
  offsets.upload(host, from);
  batch work(original.values().group(from.label), from);
  for (std::size_t i = 0; i < transposed.shard_count(); ++i) {
    const region& sources = transposed.transposed()->sources.at(i).memory;
    const extent& columns = transposed.colinds().at(i);
    const std::span entries = elements_of<std::uint64_t>(sources);
    const find_row body{offsets.data(), offsets.size() - 1, entries.data(),
                        columns.memory.as<std::int32_t>()};
    work.add(columns.home(), make_index_entries(entries.size(), body))
        .reads(offsets.memory())
        .reads(sources)
        .writes(columns.memory);
  }
  work.run(blocking::no);
}

/// Whether the entries of a shard of a transpose still mirror those in some shards of its original.
struct mirror_check {
  std::shared_ptr<const csr_shape> original;
  struct part {
    std::size_t first;
    std::span<const std::int32_t> colinds;
  };
  std::vector<part> parts;
  std::size_t first_row;
  std::span<const std::int32_t> offsets;
  std::span<const std::int32_t> colinds;
  std::span<const std::uint64_t> sources;

  [[nodiscard]] bool mirrors(std::size_t row, std::size_t k) const {
    const auto column = static_cast<std::size_t>(colinds[k]);
    const auto source = static_cast<std::int64_t>(sources[k]);
    return column < original->rows && original->offsets[column] <= source &&
           source < original->offsets[column + 1] &&
           std::ranges::all_of(
               parts,
               [&](const part& in) {
                 const std::size_t at = sources[k] - in.first;
                 return at >= in.colinds.size() || std::cmp_equal(in.colinds[at], first_row + row);
               });
  }

  void operator()() const {
    for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
      for (std::int32_t k = offsets[row]; k < offsets[row + 1]; ++k) {
        if (!mirrors(row, static_cast<std::size_t>(k))) {
          refuse("refresh_transpose",
                 "the column indices of one of the matrices have been edited since the transpose "
                 "was made; call drop_plans after editing them, and then transpose again");
        }
      }
    }
  }
};

/// Makes the simulator's task check the pattern first. A GPU would fill the old one in silence.
void check_pattern(step& task, task_entries& entries, const csr_state& original,
                   std::span<const extent> originals, const csr_state& transposed,
                   std::size_t index) {
  const shard_matrix shard = transposed.shard(index);
  mirror_check check{
      .original = original.host_shape(),
      .parts = {},
      .first_row = shard.first_row,
      .offsets = elements_of<std::int32_t>(shard.offsets),
      .colinds = elements_of<std::int32_t>(shard.colinds),
      .sources = elements_of<std::uint64_t>(transposed.transposed()->sources.at(index).memory)};
  task.reads(shard.offsets).reads(shard.colinds);
  for (const extent& part : originals) {
    check.parts.push_back({.first = part.begin, .colinds = elements_of<std::int32_t>(part.memory)});
    task.reads(part.memory);
  }
  entries.host = [check = std::move(check),
                  gather = std::move(entries.host)](const host_launch& at) {
    check();
    gather(at);
  };
}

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

/// All of an array, copied into scratch memory as one shard.
extent gathered(const raw_array& array, scratch& memory, batch& work) {
  const region all = memory.take(array.at(0).home().place(), array.size() * array.type().size);
  gather_into(work, array.at(0).home(), all, array.regions(0, array.size()));
  return {.memory = all, .end = array.size()};
}

template <sparse_value T>
void write_values(const place_group& places, const csr_state& original, const csr_state& transposed,
                  blocking mode, const origin& from) {
  constexpr std::size_t most = value_slices<T>::capacity;
  group_state& group = original.values().group(from.label);
  const eager_scope scope(group, from.label, mode);
  batch work(group, from);
  std::span<const extent> all_values = original.values().extents();
  std::span<const extent> all_columns = original.colinds().extents();
  // Each shard takes a pass for every few of the original's, so many of those are gathered first.
  constexpr std::size_t most_passes = 4;
  std::optional<scratch> staging;
  extent staged_values;
  extent staged_columns;
  if (all_values.size() > most_passes * most && original.values().size() != 0) {
    std::vector<region> used = original.values().regions(0, original.values().size());
    std::ranges::copy(transposed.values().regions(0, transposed.values().size()),
                      std::back_inserter(used));
    staging.emplace(places, from, std::span<const piece>(), used);
    staged_values = gathered(original.values(), *staging, work);
    if (group.backend().checker() != nullptr) {
      staged_columns = gathered(original.colinds(), *staging, work);
    }
    work.run(blocking::no);
    all_values = {&staged_values, 1};
    all_columns = {&staged_columns, 1};
  }
  for (std::size_t first = 0; first < all_values.size(); first += most) {
    const std::size_t count = std::min(most, all_values.size() - first);
    const std::span some = all_values.subspan(first, count);
    value_slices<T> slices;
    std::vector<region> memory;
    for (std::size_t i = 0; i < some.size(); ++i) {
      slices.data[i] = some[i].memory.template as<const T>();
      slices.first[i] = some[i].begin;
      slices.size[i] = some[i].size();
      memory.push_back(some[i].memory);
    }
    for (std::size_t i = 0; i < transposed.shard_count(); ++i) {
      const region& sources = transposed.transposed()->sources.at(i).memory;
      if (const extent& values = transposed.values().at(i); values.size() != 0) {
        const std::span indices = elements_of<std::uint64_t>(sources);
        task_entries entries = make_index_entries(
            indices.size(), gather_value<T>{slices, indices.data(), values.memory.as<T>()});
        step& task = work.add(values.home())
                         .uses(memory, access_mode::read)
                         .reads(sources)
                         .writes(values.memory);
        if (group.backend().checker() != nullptr) {
          check_pattern(task, entries, original, all_columns.subspan(first, count), transposed, i);
        }
        task.runs(std::move(entries));
      }
    }
  }
  work.run(blocking::no);
  staging.reset();
  if (mode == blocking::yes) {
    sync({&transposed.values()});
  }
}

}  // namespace
}  // namespace detail

template <sparse_value T>
sharded_csr<T> transpose(located<place_group> group, const sharded_csr<T>& matrix,
                         const csr_options& options) {
  if (detail::any_is_distributed(matrix)) {
    return detail::distributed_formula<T>::transpose(matrix).evaluate(group, options);
  }
  const detail::origin from{.label = "transpose", .where = group.where()};
  const detail::csr_state& original = detail::internals::state(matrix);
  static_cast<void>(original.checked_group(*group, from.label));
  const detail::eager_scope scope(detail::internals::state(*group), from.label);
  if (matrix.rows() > max_sparse_index) {
    detail::fail(error_code::too_large, from.label, "the transpose would have ", matrix.rows(),
                 " columns, which are more than the limit of ", max_sparse_index);
  }
  for (std::size_t i = 0; i < original.shard_count(); ++i) {
    detail::check_columns(original.shard(i), from);
  }
  detail::column_order order = detail::sort_by_column(group, original, from);
  auto result = detail::make_csr_state(*group, matrix.rows(), std::move(order.offsets),
                                       detail::element_type::of<T>(), options, from);
  result->set_columns_distinct(original.columns_distinct());
  result->mark_transposed(original.pattern(), from);
  detail::copy_between(detail::internals::raw(order.sources), result->transposed()->sources,
                       blocking::no, from);
  detail::write_columns(original, *result, from);
  detail::write_values<T>(*group, original, *result, blocking::yes, from);
  return detail::internals::make<sharded_csr<T>>(std::move(result));
}

template <sparse_value T>
void refresh_transpose(located<place_group> group, const sharded_csr<T>& matrix,
                       sharded_csr<T>& transposed, blocking mode) {
  const detail::origin from{.label = "refresh_transpose", .where = group.where()};
  if (detail::any_is_distributed(matrix, transposed)) {
    detail::distributed_formula<T>::transpose(matrix).refresh({group, from}, transposed);
    return;
  }
  const detail::csr_state& original = detail::internals::state(matrix);
  const detail::csr_state& copy = detail::internals::state(transposed);
  static_cast<void>(original.checked_group(*group, from.label));
  if (!copy.transposed() || copy.transposed()->original != original.pattern()) {
    detail::refuse(from.label,
                   "the second matrix was not made from the first by transpose, or drop_plans has "
                   "since been called on one of them; call transpose again");
  }
  detail::write_values<T>(*group, original, copy, mode, from);
}

SHARDED_INSTANTIATE(REAL, transpose);
SHARDED_INSTANTIATE(REAL, refresh_transpose);

}  // namespace sharded
