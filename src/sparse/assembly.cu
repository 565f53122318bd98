#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/reduce.hpp>
#include <sharded/algorithm/scan.hpp>
#include <sharded/algorithm/sort.hpp>
#include <sharded/detail/kernels/sorted_runs.hpp>
#include <sharded/sparse/algebra.hpp>

#include "core/element_types.hpp"
#include "runtime/capture.hpp"
#include "sparse/assembly.hpp"
#include "sparse/building.hpp"

#include <utility>
#include <vector>

namespace sharded {
namespace detail {
namespace {

constexpr unsigned column_bits = 32;

[[nodiscard]] SHARDED_FN inline std::uint64_t position_key(std::uint64_t row,
                                                           std::uint64_t column) {
  return (row << column_bits) | column;
}

template <class T>
sharded_array<T> allocate_working(located<place_group> group, std::size_t size, std::size_t color) {
  return sharded_array<T>::allocate_contiguous(group, size, {.color = color});
}

/// Writes a key. The term is the triplet's index if it lies outside the matrix.
struct key_of_triplet {
  matrix_shape shape;

  template <std::signed_integral Index>
  SHARDED_FN std::size_t operator()(std::uint64_t& key, Index i, Index j, std::size_t k) const {
    // A negative index wraps around to a large one.
    const auto row = static_cast<std::uint64_t>(i);
    const auto column = static_cast<std::uint64_t>(j);
    key = position_key(row, column);
    return row < shape.rows && column < shape.cols ? max_triplets : k;
  }
};

struct earlier_index : commutative {
  SHARDED_FN std::size_t operator()(std::size_t a, std::size_t b) const { return b < a ? b : a; }
};

template <std::signed_integral Index>
sharded_array<std::uint64_t> keys_of(located<place_group> group, matrix_shape shape,
                                     const sharded_array<Index>& i, const sharded_array<Index>& j,
                                     const origin& from) {
  const eager_scope scope(internals::state(*group), from.label);
  internals::raw(i).check_group(internals::state(*group), from.label, "i");
  internals::raw(j).check_group(internals::state(*group), from.label, "j");
  auto keys = allocate_working<std::uint64_t>(group, i.size(), 0);
  const std::size_t outside =
      transform_reduce(group, zip(writes(keys), reads(i), reads(j), global_index), max_triplets,
                       earlier_index{}, key_of_triplet{shape});
  if (outside != max_triplets) {
    const auto at = [&](const sharded_array<Index>& list) {
      return list.slice(outside, outside + 1).to_host(from.where).front();
    };
    refuse_triplet(outside, at(i), at(j), shape, from);
  }
  return keys;
}

struct key_of_entry {
  const std::int32_t* offsets;
  const std::int32_t* colinds;
  std::size_t rows;
  std::size_t first_row;
  std::uint64_t* keys;

  SHARDED_FN void operator()(std::size_t k) const {
    const std::size_t row = first_failing(std::size_t{0}, rows, [this, k](std::size_t before) {
      return static_cast<std::size_t>(offsets[before + 1]) <= k;
    });
    keys[k] = position_key(first_row + row, static_cast<std::uint64_t>(colinds[k]));
  }
};

/// The sorted keys, and for each how many distinct ones there are up to it.
struct sorted_triplets {
  const std::uint64_t* keys;
  const std::uint32_t* entries_so_far;
  std::size_t count;
};

struct begins_entry : sorted_triplets {
  SHARDED_FN std::uint32_t operator()(std::size_t k) const {
    return k == 0 || keys[k] != keys[k - 1] ? 1 : 0;
  }
};

struct entries_before_row : sorted_triplets {
  SHARDED_FN std::int64_t operator()(std::size_t row) const {
    const std::size_t before = first_failing(std::size_t{0}, count, [this, row](std::size_t k) {
      return keys[k] < position_key(row, 0);
    });
    return before == 0 ? 0 : entries_so_far[before - 1];
  }
};

struct first_triplet_of_entry : sorted_triplets {
  SHARDED_FN std::uint32_t operator()(std::size_t entry) const {
    return static_cast<std::uint32_t>(
        first_failing(std::size_t{0}, count,
                      [this, entry](std::size_t k) { return entries_so_far[k] <= entry; }));
  }
};

struct column_of_entry {
  const std::uint64_t* keys;
  const std::uint32_t* starts;

  SHARDED_FN std::int32_t operator()(std::size_t entry) const {
    return static_cast<std::int32_t>(keys[starts[entry]] & (position_key(1, 0) - 1));
  }
};

template <sparse_value T>
struct sum_of_triplets {
  const std::uint32_t* order;
  const std::uint32_t* starts;
  const T* values;

  SHARDED_FN T operator()(std::size_t entry) const {
    T sum = values[order[starts[entry]]];
    for (std::uint32_t k = starts[entry] + 1; k < starts[entry + 1]; ++k) {
      sum = add_rounded(sum, values[order[k]]);
    }
    return sum;
  }
};

template <sparse_value T>
struct zero_element {
  SHARDED_FN T operator()(std::size_t /*index*/) const { return 0; }
};

/// `values` is in one range of addresses.
template <sparse_value T>
void add_up_triplets(const csr_state& matrix, const raw_array& values, const origin& from) {
  const assembly_map& map = *matrix.assembly();
  tabulate_from<T>(
      {&map.order, &map.starts, &values}, matrix.values(),
      sum_of_triplets<T>{first_element<std::uint32_t>(map.order),
                         first_element<std::uint32_t>(map.starts), first_element<T>(values)},
      from);
}

/// Where values go that cannot be gathered from where they are.
const raw_array& landing_of_values(const csr_state& matrix) noexcept {
  return matrix.assembly() != nullptr ? matrix.assembly()->staging : matrix.values();
}

}  // namespace

void check_triplets(matrix_shape shape, std::size_t i, std::size_t j, std::size_t values,
                    const origin& from) {
  if (i != j || i != values) {
    refuse(from.label, "there are ", i, " row indices, ", j, " column indices and ", values,
           " values; give one of each for every triplet");
  }
  if (shape.rows > max_sparse_index || shape.cols > max_sparse_index) {
    fail(error_code::too_large, from.label, "the matrix is ", shape.rows, " x ", shape.cols,
         ", past the limit of ", max_sparse_index, " rows or columns");
  }
  if (values > max_triplets) {
    fail(error_code::too_large, from.label, values, " entries are more than the limit of ",
         max_triplets, "; assemble them in parts, and add those");
  }
}

void refuse_triplet(std::size_t index, std::int64_t row, std::int64_t column, matrix_shape shape,
                    const origin& from) {
  refuse(from.label, "triplet ", index, " is in row ", row, " and column ", column,
         ", outside the ", shape.rows, " x ", shape.cols, " matrix; indices count from 0");
}

void check_value_count(std::size_t given, std::size_t expected, const origin& from) {
  if (given != expected) {
    refuse(from.label, "there are ", given, " values and this process holds ", expected,
           " entries or triplets; give one for each, in the order that the matrix was built from");
  }
}

sharded_array<std::uint64_t> triplet_keys(located<place_group> group, matrix_shape shape,
                                          const sharded_array<std::int32_t>& i,
                                          const sharded_array<std::int32_t>& j,
                                          const origin& from) {
  return keys_of(group, shape, i, j, from);
}

sharded_array<std::uint64_t> triplet_keys(located<place_group> group, matrix_shape shape,
                                          const sharded_array<std::int64_t>& i,
                                          const sharded_array<std::int64_t>& j,
                                          const origin& from) {
  return keys_of(group, shape, i, j, from);
}

std::unique_ptr<csr_state> assemble_pattern(located<place_group> group, matrix_shape shape,
                                            sharded_array<std::uint64_t> keys,
                                            element_type value_type, const csr_options& options,
                                            const origin& from) {
  const std::size_t count = keys.size();
  const sharded_array<std::int64_t> offsets = allocate_offsets(group, shape.rows, options);
  auto order = allocate_working<std::uint32_t>(group, count, options.color);
  iota(group, order, 0, blocking::no);
  sort_by_key(group, keys, order);

  auto so_far = allocate_working<std::uint32_t>(group, count, options.color);
  const raw_array& sorted = internals::raw(keys);
  const raw_array& entries = internals::raw(so_far);
  const sorted_triplets all{first_element<std::uint64_t>(sorted),
                            first_element<std::uint32_t>(entries), count};
  tabulate_from<std::uint32_t>({&sorted}, entries, begins_entry{all}, from);
  inclusive_sum(group, so_far, blocking::no);
  tabulate_from<std::int64_t>({&sorted, &entries}, internals::raw(offsets), entries_before_row{all},
                              from);
  auto matrix = make_csr_state_on_places(*group, shape.cols, offsets, value_type, options, from);

  const raw_array starts = internals::raw(
      allocate_working<std::uint32_t>(group, matrix->values().size() + 1, options.color));
  tabulate_from<std::uint32_t>({&entries}, starts, first_triplet_of_entry{all}, from);
  tabulate_from<std::int32_t>({&sorted, &starts}, matrix->colinds(),
                              column_of_entry{all.keys, first_element<std::uint32_t>(starts)},
                              from);
  matrix->set_assembly(std::make_shared<const assembly_map>(
      assembly_map{.order = internals::raw(order),
                   .starts = starts,
                   .staging = internals::raw(order).allocate_like(value_type, from)}));
  return matrix;
}

std::unique_ptr<csr_state> merged_pattern(located<place_group> group, const csr_state& matrix,
                                          const csr_options& options, const origin& from) {
  const matrix_shape shape{matrix.shape().rows, matrix.shape().cols};
  const std::size_t count = matrix.values().size();
  check_triplets(shape, count, count, count, from);
  raw_array keys = raw_array::allocate(matrix.colinds().layout(), element_type::of<std::uint64_t>(),
                                       backing::contiguous, from);
  batch work(internals::state(*group), from);
  for (std::size_t i = 0; i < matrix.shard_count(); ++i) {
    matrix.verify_columns(i, from);
    if (const shard_matrix shard = matrix.shard(i); shard.nnz != 0) {
      const key_of_entry body{shard.offsets.as<const std::int32_t>(),
                              shard.colinds.as<const std::int32_t>(), shard.rows, shard.first_row,
                              keys.at(i).memory.as<std::uint64_t>()};
      work.add(shard.home, make_index_entries(shard.nnz, body))
          .reads(shard.offsets)
          .reads(shard.colinds)
          .writes(keys.at(i).memory);
    }
  }
  work.run(blocking::no);
  return assemble_pattern(group, shape, as_array<std::uint64_t>(std::move(keys)),
                          matrix.shape().value_type, options, from);
}

template <sparse_value T>
void set_values_from_host(const csr_state& matrix, std::span<const T> values, const origin& from) {
  const raw_array& landing = landing_of_values(matrix);
  check_value_count(values.size(), landing.size(), from);
  const eager_scope scope(landing.group(from.label), from.label, "give it the values in an array");
  copy_from_host(landing, std::as_bytes(values), blocking::yes, from);
  if (matrix.assembly() != nullptr) {
    add_up_triplets<T>(matrix, landing, from);
    sync({&matrix.values()});
  }
}

template <sparse_value T>
void set_values_from_places(const csr_state& matrix, const raw_array& values, blocking mode,
                            const origin& from) {
  const raw_array& landing = landing_of_values(matrix);
  group_state& group = landing.group(from.label);
  values.check_group(group, from.label, "the array of values");
  check_value_count(values.size(), landing.size(), from);
  const std::vector<region> given = values.regions(0, values.size());
  if (overlap(given, matrix.values().regions(0, matrix.values().size()))) {
    refuse(from.label, "the array overlaps the matrix's own values; give it memory of its own");
  }
  const eager_scope scope(group, from.label, mode);
  const bool gathers_in_place =
      matrix.assembly() != nullptr && (given.size() <= 1 || values.kind() == backing::contiguous);
  if (!gathers_in_place) {
    batch work(group, from);
    for (const extent& shard : landing.extents()) {
      gather_into(work, shard.home(), shard.memory, values.regions(shard.begin, shard.end));
    }
    work.run(blocking::no);
  }
  if (matrix.assembly() != nullptr) {
    add_up_triplets<T>(matrix, gathers_in_place ? values : landing, from);
  }
  if (mode == blocking::yes) {
    sync({&matrix.values()});
  }
}

template <sparse_value T>
void write_zeros(const raw_array& out, const origin& from) {
  tabulate_from<T>({}, out, zero_element<T>{}, from);
}

SHARDED_INSTANTIATE(REAL, set_values_from_host);
SHARDED_INSTANTIATE(REAL, set_values_from_places);
SHARDED_INSTANTIATE(REAL, write_zeros);

}  // namespace detail

template <sparse_value T>
sharded_csr<T> sum_duplicates(located<place_group> group, const sharded_csr<T>& matrix,
                              const csr_options& options) {
  const detail::origin from{.label = "sum_duplicates", .where = group.where()};
  const detail::csr_state& given = detail::internals::state(matrix);
  const detail::eager_scope scope(given.checked_group(*group, from.label), from.label);
  auto merged = detail::merged_pattern(group, given, options, from);
  detail::set_values_from_places<T>(*merged, given.values(), blocking::yes, from);
  return detail::internals::make<sharded_csr<T>>(std::move(merged));
}

SHARDED_INSTANTIATE(REAL, sum_duplicates);

}  // namespace sharded
