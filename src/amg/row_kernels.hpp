#pragma once

#include <sharded/detail/kernels/cursors.hpp>
#include <sharded/detail/kernels/entries.hpp>

#include "amg/index_split.hpp"
#include "sparse/building.hpp"
#include "sparse/row_table.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

// Nearly every kernel of the set-up is one thread's work on one row, node or aggregate, in a fixed
// order, which is why no split changes a bit. `for_each_in` runs such a body on the places. Each
// operand says how it is used, and reaches the body as a view that takes global indices.
//
//     for_each_in(call, index_split(A), body, rows_of(A), all_of(x), own_part(y));
//     // calls body(row, own_rows<const double>, const double* x, double* y)
//
// Over several processes, "global" means within the process: the indices are those of an
// `index_map`. A body runs for the ghosts too, whose rows are empty, and `update_ghosts` then
// replaces what it wrote there.
//
// The library is compiled never to fuse a product into a sum, so the bodies use plain operators.
namespace sharded::detail::multigrid {

/// The indices of one step.
struct shard_part {
  std::size_t index;
  std::size_t first;
  std::size_t last;
  std::size_t all;  ///< The count in all shards.
};

/// An array from `index_split::allocate`, or one of a single shard. Unless `T` is const, the step
/// may write the elements of its own indices.
template <class T>
struct array_operand {
  const raw_array* array;
  access_mode mode;

  [[nodiscard]] T* bind(step& task, const shard_part& part) const {
    const std::size_t width = array->size() / part.all;
    task.uses_range(std::is_const_v<T> ? array->regions(0, array->size())
                                       : array->regions(part.first * width, part.last * width),
                    mode);
    return first_element<T>(*array);
  }
};

template <class T>
[[nodiscard]] array_operand<const T> all_of(const sharded_array<T>& array) noexcept {
  return {&internals::raw(array), access_mode::read};
}

template <class T>
[[nodiscard]] array_operand<T> own_part(const sharded_array<T>& array,
                                        access_mode mode = access_mode::write) noexcept {
  return {&internals::raw(array), mode};
}

template <class Value, class Index>
struct row_view {
  Index* columns;
  Value* values;
  std::size_t length;

  [[nodiscard]] SHARDED_FN std::size_t column(std::size_t k) const {
    return static_cast<std::size_t>(columns[k]);
  }
};

/// The rows of a step's own shard.
template <class Value, class Index = const std::int32_t>
struct own_rows {
  std::size_t first_row;
  const std::int32_t* offsets;
  Index* colinds;
  Value* values;

  [[nodiscard]] SHARDED_FN row_view<Value, Index> operator[](std::size_t row) const {
    const std::int32_t begin = offsets[row - first_row];
    return {colinds + begin, values + begin,
            static_cast<std::size_t>(offsets[row - first_row + 1] - begin)};
  }
};

using matrix_view = own_rows<const double>;
/// For a matrix whose values the step leaves alone.
using pattern_view = own_rows<const std::byte>;
using new_pattern_view = own_rows<const std::byte, std::int32_t>;

template <class Value, class Index = const std::int32_t>
struct rows_operand {
  const csr_state* matrix;
  access_mode mode = std::is_const_v<Value> ? access_mode::read : access_mode::write;

  [[nodiscard]] own_rows<Value, Index> bind(step& task, const shard_part& part) const {
    const shard_matrix shard = matrix->shard(part.index);
    task.reads(shard.offsets)
        .uses(shard.colinds, std::is_const_v<Index> ? access_mode::read : access_mode::write);
    if constexpr (!std::is_same_v<Value, const std::byte>) {
      task.uses(shard.values, mode);
    }
    return {shard.first_row, shard.offsets.as<const std::int32_t>(), shard.colinds.as<Index>(),
            shard.values.as<Value>()};
  }
};

template <class Value = double>
[[nodiscard]] rows_operand<const Value> rows_of(const csr_state& matrix) noexcept {
  return {&matrix};
}

template <class Value = double>
[[nodiscard]] rows_operand<Value> own_values(const csr_state& matrix,
                                             access_mode mode = access_mode::write) noexcept {
  return {&matrix, mode};
}

[[nodiscard]] inline rows_operand<const std::byte, std::int32_t> own_columns(
    const csr_state& matrix) noexcept {
  return {&matrix};
}

/// Every row of a matrix, as a `matrix_rows`.
struct any_row_of {
  any_row_of(const setup_call& call, const csr_state& of) : matrix(&of), table(of, call.from) {}

  [[nodiscard]] matrix_rows bind(step& task, const shard_part& /*part*/) const {
    table.declare_indices(task, *matrix);
    row_table::declare_values(task, *matrix);
    return table.rows();
  }

  const csr_state* matrix;
  row_table table;
};

/// A map, as an `index_view`.
struct indices_of {
  const index_map* map;

  [[nodiscard]] index_view bind(step& task, const shard_part& /*part*/) const {
    return map->on_places(task);
  }
};

/// The entries of a row that one thread takes: `first`, and then every `stride`th.
struct entry_lane {
  unsigned first;
  unsigned stride;
};

/// A body whose entries do not depend on each other derives from this, and gets an `entry_lane`
/// after its row. A GPU then gives each row several threads, which read and write side by side.
struct by_entries {};

template <class Body>
concept takes_entries = std::derived_from<Body, by_entries>;

/// Marks a body that walks only the first few entries of each row.
struct by_short_rows {};

template <class Body, class Positions, class... Views>
struct bound_body;

template <class Body, std::size_t... Position, class... Views>
struct bound_body<Body, std::index_sequence<Position...>, Views...> : indexed<Position, Views>... {
  Body body;
  std::size_t first;
  unsigned lane_bits = 0;

  SHARDED_FN void operator()(std::size_t i) const {
    if constexpr (takes_entries<Body>) {
      const auto lane = static_cast<unsigned>(i) & ((1U << lane_bits) - 1);
      body(first + (i >> lane_bits), entry_lane{lane, 1U << lane_bits},
           indexed<Position, Views>::item...);
    } else {
      body(first + i, indexed<Position, Views>::item...);
    }
  }
};

/// One shard's part of `for_each_in`.
template <class Bound>
struct row_kernel : index_kernel<Bound> {
  std::size_t row_length;  ///< The mean of those that the body walks.

#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    Bound bound = this->body;
    if constexpr (takes_entries<decltype(bound.body)>) {
      bound.lane_bits =
          static_cast<unsigned>(std::bit_width(std::clamp<std::size_t>(row_length, 1, 32))) - 1;
      device::for_each_index(launch, this->count << bound.lane_bits, bound);
    } else {
      // Each thread needs its own lines of the L1 cache for as long as it walks them.
      const std::size_t few_blocks = (row_length > 12 ? 2 : 4) * launch.sm_count;
      device::for_each_index(launch, this->count, bound,
                             row_length > 4 ? few_blocks : device::max_index_blocks);
    }
  }
#endif
};

/// Zero unless the operand is a matrix.
template <class Operand>
[[nodiscard]] std::size_t row_length_of(const Operand& operand) noexcept {
  if constexpr (requires { operand.matrix->shape(); }) {
    const csr_state& matrix = *operand.matrix;
    return matrix.colinds().size() / std::max<std::size_t>(matrix.shape().rows, 1);
  }
  return 0;
}

/// Only enqueues.
template <class Body, class... Operands>
void for_each_in(const setup_call& call, const index_split& split, const Body& body,
                 const Operands&... operands) {
  // The first matrix is the one whose rows the body walks.
  std::size_t row_length = 0;  // NOLINT(misc-const-correctness)
  if constexpr (!std::derived_from<Body, by_short_rows>) {
    static_cast<void>((((row_length = row_length_of(operands)) != 0) || ...));
  }
  batch work(internals::state(*call.group), call.from);
  for (shard_part part{0, 0, 0, split.size()}; const placed_shard& shard : split.shards()) {
    part.last = part.first + shard.size;
    if (shard.size != 0) {
      step& task = work.add(shard.home);
      using bound = bound_body<Body, std::index_sequence_for<Operands...>,
                               decltype(operands.bind(task, part))...>;
      task.runs(make_entries(row_kernel<bound>{
          {shard.size, {{operands.bind(task, part)}..., body, part.first}}, row_length}));
    }
    part = {part.index + 1, part.last, part.last, part.all};
  }
  work.run(blocking::no);
}

/// What a row adds to a few sums over the level.
using row_terms = std::array<double, 4>;

/// Over the rows that the processes own. Collective.
[[nodiscard]] row_terms add_up(const setup_call& call, const index_map& rows,
                               const sharded_array<row_terms>& terms);

template <class Body>
struct store_terms {
  Body body;

  template <class... Views>
  SHARDED_FN void operator()(std::size_t i, row_terms* terms, const Views&... views) const {
    terms[i] = body(i, views...);
  }
};

/// `for_each_in` with a body that returns `row_terms`. Collective, and returns their sums.
template <class Body, class... Operands>
[[nodiscard]] row_terms sum_over(const setup_call& call, const index_map& rows,
                                 const index_split& split, const Body& body,
                                 const Operands&... operands) {
  const sharded_array<row_terms> terms = split.allocate<row_terms>(call);
  for_each_in(call, split, store_terms<Body>{body}, own_part(terms), operands...);
  return add_up(call, rows, terms);
}

/// Zero if the row stores none.
template <class Row>
[[nodiscard]] SHARDED_FN double diagonal_of(const Row& row, std::size_t i) {
  const std::size_t k =
      first_failing(std::size_t{0}, row.length, [&](std::size_t at) { return row.column(at) < i; });
  return k < row.length && row.column(k) == i ? row.values[k] : 0;
}

}  // namespace sharded::detail::multigrid
