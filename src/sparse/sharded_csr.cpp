#include <sharded/detail/core/checks.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include "core/csr_checks.hpp"
#include "core/element_types.hpp"
#include "core/split.hpp"
#include "runtime/capture.hpp"
#include "sparse/assembly.hpp"
#include "sparse/column_check.hpp"
#include "sparse/csr_state.hpp"
#include "sparse/distributed_rows.hpp"
#include "sparse/import.hpp"

#include <algorithm>

namespace sharded {
namespace {

template <class T>
csr_shard<T> view_of(const detail::csr_state& matrix, std::size_t index) {
  const detail::shard_matrix shard = matrix.shard(index);
  return {.offsets = shard.offsets.as<const std::int32_t>(),
          .colinds = shard.colinds.as<std::int32_t>(),
          .values = shard.values.as<T>(),
          .rows = shard.rows,
          .cols = shard.cols,
          .nnz = shard.nnz,
          .row_offset = shard.first_row,
          .nnz_offset = matrix.values().at(index).begin,
          .place = shard.home.place(),
          .stream = shard.home};
}

bool all_rows_ascend(std::span<const std::int64_t> offsets, std::span<const std::int32_t> colinds) {
  const auto is_out_of_order = [colinds](std::int64_t begin, std::int64_t end) {
    return !detail::ascend(colinds.data() + begin, static_cast<std::size_t>(end - begin));
  };
  return std::ranges::adjacent_find(offsets, is_out_of_order) == offsets.end();
}

template <sparse_value T, class Index>
std::unique_ptr<detail::csr_state> assemble_arrays(located<place_group> group, matrix_shape shape,
                                                   const sharded_array<Index>& i,
                                                   const sharded_array<Index>& j,
                                                   const sharded_array<T>& values,
                                                   const csr_options& options) {
  const detail::origin from{.label = "from_triplets", .where = group.where()};
  detail::check_triplets(shape, i.size(), j.size(), values.size(), from);
  auto matrix =
      detail::assemble_pattern(group, shape, detail::triplet_keys(group, shape, i, j, from),
                               detail::element_type::of<T>(), options, from);
  detail::set_values_from_places<T>(*matrix, detail::internals::raw(values), blocking::yes, from);
  return matrix;
}

template <sparse_value T, class Index>
std::unique_ptr<detail::csr_state> assemble_from_host(located<place_group> group,
                                                      matrix_shape shape, std::span<const Index> i,
                                                      std::span<const Index> j,
                                                      std::span<const T> values,
                                                      const csr_options& options) {
  const detail::origin from{.label = "from_triplets", .where = group.where()};
  detail::check_triplets(shape, i.size(), j.size(), values.size(), from);
  const auto placed = [&](std::span<const Index> host) {
    const detail::eager_scope scope(detail::internals::state(*group), from.label);
    auto array = sharded_array<Index>::allocate(group, host.size(), {.color = options.color});
    array.copy_from_host(host, blocking::yes, from.where);
    return array;
  };
  // The copies of the indices are gone before the sort takes its memory.
  sharded_array<std::uint64_t> keys =
      detail::triplet_keys(group, shape, placed(i), placed(j), from);
  auto matrix = detail::assemble_pattern(group, shape, std::move(keys),
                                         detail::element_type::of<T>(), options, from);
  detail::set_values_from_host(*matrix, values, from);
  return matrix;
}

}  // namespace

template <sparse_value T>
sharded_csr<T>::sharded_csr(located<place_group> group, const host_csr<T>& matrix,
                            const csr_options& options)
    : sharded_csr(group, matrix.rows, matrix.cols, matrix.offsets, matrix.colinds, matrix.values,
                  options) {}

template <sparse_value T>
sharded_csr<T>::sharded_csr(located<place_group> group, std::size_t rows, std::size_t cols,
                            std::span<const std::int32_t> offsets,
                            std::span<const std::int32_t> colinds, std::span<const T> values,
                            const csr_options& options)
    : sharded_csr(group, rows, cols, std::vector<std::int64_t>(offsets.begin(), offsets.end()),
                  colinds, values, options) {}

template <sparse_value T>
sharded_csr<T>::sharded_csr(located<place_group> group, std::size_t rows, std::size_t cols,
                            std::span<const std::int64_t> offsets,
                            std::span<const std::int32_t> colinds, std::span<const T> values,
                            const csr_options& options) {
  const detail::origin from{.label = "sharded_csr", .where = group.where()};
  detail::check_csr(from.label, rows, cols, offsets, colinds, values.size());
  state_ = detail::make_csr_state(*group, cols, {offsets.begin(), offsets.end()},
                                  detail::element_type::of<T>(), options, from);
  state_->set_columns_distinct(all_rows_ascend(offsets, colinds));
  detail::copy_from_host(state_->colinds(), std::as_bytes(colinds), blocking::yes, from);
  detail::copy_from_host(state_->values(), std::as_bytes(values), blocking::yes, from);
}

template <sparse_value T>
sharded_csr<T> sharded_csr<T>::from_device(located<place_group> group, std::size_t rows,
                                           std::size_t cols, std::size_t nnz,
                                           const std::int32_t* offsets, const std::int32_t* colinds,
                                           const T* values, const any_stream& stream,
                                           const csr_options& options) {
  return sharded_csr(detail::import_csr(
      *group, {rows, cols, nnz, offsets, colinds, values, detail::element_type::of<T>()}, stream,
      options, {.label = "from_device", .where = group.where()}));
}

template <sparse_value T>
sharded_csr<T> sharded_csr<T>::from_device(located<place_group> group, std::size_t rows,
                                           std::size_t cols, std::size_t nnz,
                                           const std::int64_t* offsets, const std::int32_t* colinds,
                                           const T* values, const any_stream& stream,
                                           const csr_options& options) {
  return sharded_csr(detail::import_csr(
      *group, {rows, cols, nnz, offsets, colinds, values, detail::element_type::of<T>()}, stream,
      options, {.label = "from_device", .where = group.where()}));
}

template <sparse_value T>
sharded_csr<T> sharded_csr<T>::adopt(located<place_group> group, std::size_t rows, std::size_t cols,
                                     std::size_t nnz, const std::int32_t* offsets,
                                     std::int32_t* colinds, T* values, const any_stream& stream,
                                     const csr_options& options) {
  return sharded_csr(detail::adopt_csr(
      *group, {rows, cols, nnz, offsets, colinds, values, detail::element_type::of<T>()}, stream,
      options, {.label = "adopt", .where = group.where()}));
}

template <sparse_value T>
sharded_csr<T> sharded_csr<T>::adopt(located<place_group> group, std::size_t rows, std::size_t cols,
                                     std::size_t nnz, const std::int64_t* offsets,
                                     std::int32_t* colinds, T* values, const any_stream& stream,
                                     const csr_options& options) {
  return sharded_csr(detail::adopt_csr(
      *group, {rows, cols, nnz, offsets, colinds, values, detail::element_type::of<T>()}, stream,
      options, {.label = "adopt", .where = group.where()}));
}

template <sparse_value T>
sharded_csr<T> sharded_csr<T>::from_triplets(located<place_group> group, std::size_t rows,
                                             std::size_t cols, std::span<const std::int32_t> i,
                                             std::span<const std::int32_t> j,
                                             std::span<const T> values,
                                             const csr_options& options) {
  return sharded_csr(assemble_from_host(group, {rows, cols}, i, j, values, options));
}

template <sparse_value T>
sharded_csr<T> sharded_csr<T>::from_triplets(located<place_group> group, std::size_t rows,
                                             std::size_t cols, const sharded_array<std::int32_t>& i,
                                             const sharded_array<std::int32_t>& j,
                                             const sharded_array<T>& values,
                                             const csr_options& options) {
  return sharded_csr(assemble_arrays(group, {rows, cols}, i, j, values, options));
}

template <sparse_value T>
sharded_csr<T> sharded_csr<T>::from_triplets(located<place_group> group, std::size_t rows,
                                             std::size_t cols, std::span<const std::int64_t> i,
                                             std::span<const std::int64_t> j,
                                             std::span<const T> values,
                                             const csr_options& options) {
  return sharded_csr(assemble_from_host(group, {rows, cols}, i, j, values, options));
}

template <sparse_value T>
sharded_csr<T> sharded_csr<T>::from_triplets(located<place_group> group, std::size_t rows,
                                             std::size_t cols, const sharded_array<std::int64_t>& i,
                                             const sharded_array<std::int64_t>& j,
                                             const sharded_array<T>& values,
                                             const csr_options& options) {
  return sharded_csr(assemble_arrays(group, {rows, cols}, i, j, values, options));
}

template <sparse_value T>
sharded_csr<T>::sharded_csr(std::unique_ptr<detail::csr_state> state) noexcept
    : state_(std::move(state)) {}

template <sparse_value T>
sharded_csr<T>::sharded_csr(std::unique_ptr<detail::distributed_rows<T>> distributed) noexcept
    : distributed_(std::move(distributed)) {}

template <sparse_value T>
sharded_csr<T>::sharded_csr(sharded_csr&& other) noexcept = default;

template <sparse_value T>
sharded_csr<T>& sharded_csr<T>::operator=(sharded_csr&& other) noexcept {
  if (this != &other) {
    if (state_) {
      state_->end_by_assignment();
    }
    if (distributed_) {
      distributed_->end_by_assignment();
    }
    state_ = std::move(other.state_);
    distributed_ = std::move(other.distributed_);
  }
  return *this;
}

template <sparse_value T>
sharded_csr<T>::~sharded_csr() = default;

template <sparse_value T>
detail::csr_state& sharded_csr<T>::state() const {
  if (distributed_) {
    detail::refuse("sharded_csr",
                   "the matrix is spread over processes, and this call works within one process; "
                   "use to_row_block to copy this process's rows to the host");
  }
  if (!state_) {
    detail::refuse("sharded_csr", "this matrix was moved from; use the one that it was moved to");
  }
  return *state_;
}

template <sparse_value T>
std::size_t sharded_csr<T>::rows() const {
  return distributed_ ? distributed_->whole().rows.total() : state().shape().rows;
}

template <sparse_value T>
std::size_t sharded_csr<T>::cols() const {
  return distributed_ ? distributed_->whole().columns.total() : state().shape().cols;
}

template <sparse_value T>
std::size_t sharded_csr<T>::nnz() const {
  return distributed_ ? distributed_->whole().nnz : state().values().size();
}

template <sparse_value T>
std::size_t sharded_csr<T>::row_offset() const {
  return distributed_ ? distributed_->whole().rows.own_first() : state().shard(0).first_row;
}

template <sparse_value T>
std::size_t sharded_csr<T>::local_rows() const {
  return distributed_ ? distributed_->whole().rows.own_size() : rows();
}

template <sparse_value T>
std::size_t sharded_csr<T>::column_offset() const {
  return distributed_ ? distributed_->whole().columns.own_first() : row_offset();
}

template <sparse_value T>
std::size_t sharded_csr<T>::local_cols() const {
  return distributed_ ? distributed_->whole().columns.own_size() : cols();
}

template <sparse_value T>
std::size_t sharded_csr<T>::local_nnz() const {
  return distributed_ ? distributed_->nnz() : nnz();
}

template <sparse_value T>
halo_summary sharded_csr<T>::halo() const {
  return distributed_ ? distributed_->summary() : halo_summary();
}

template <sparse_value T>
std::span<const std::int64_t> sharded_csr<T>::host_offsets() const {
  return state().host_shape()->offsets;
}

template <sparse_value T>
std::vector<std::size_t> sharded_csr<T>::boundaries() const {
  if (distributed_) {
    return distributed_->whole().rows.boundaries();
  }
  const std::span<const std::size_t> cuts = state().boundaries();
  return {cuts.begin(), cuts.end()};
}

template <sparse_value T>
std::uint64_t sharded_csr<T>::revision() const {
  return distributed_ ? distributed_->revision() : state().revision();
}

template <sparse_value T>
std::size_t sharded_csr<T>::shard_count() const {
  return state().shard_count();
}

template <sparse_value T>
csr_shard<T> sharded_csr<T>::shard(std::size_t index) {
  return view_of<T>(state(), index);
}

template <sparse_value T>
csr_shard<const T> sharded_csr<T>::shard(std::size_t index) const {
  return view_of<const T>(state(), index);
}

template <sparse_value T>
void* sharded_csr<T>::find_state(std::size_t shard, std::type_index type,
                                 const detail::state_maker& make) const {
  return state().lib_state({.type = type, .slot = shard}, make);
}

template <sparse_value T>
bool sharded_csr<T>::has_canonical_format(site where) const {
  state().learn_order({.label = "has_canonical_format", .where = where});
  return state().columns_distinct();
}

template <sparse_value T>
bool sharded_csr<T>::is_contiguous() const {
  return state().shape().kind == backing::contiguous;
}

template <sparse_value T>
T* sharded_csr<T>::contiguous_values() {
  return reinterpret_cast<T*>(state().contiguous_values());
}

template <sparse_value T>
const T* sharded_csr<T>::contiguous_values() const {
  return reinterpret_cast<const T*>(state().contiguous_values());
}

template <sparse_value T>
std::int32_t* sharded_csr<T>::contiguous_colinds() {
  return reinterpret_cast<std::int32_t*>(state().contiguous_colinds());
}

template <sparse_value T>
const std::int32_t* sharded_csr<T>::contiguous_colinds() const {
  return reinterpret_cast<const std::int32_t*>(state().contiguous_colinds());
}

template <sparse_value T>
sharded_array<T> sharded_csr<T>::make_row_partitioned(std::size_t n_cols, backing kind,
                                                      site where) const {
  const detail::origin from{.label = "make_row_partitioned", .where = where};
  if (distributed_) {
    return detail::as_array<T>(distributed_->make_for_rows(n_cols, from));
  }
  return detail::as_array<T>(detail::raw_array::allocate(
      state().row_layout(n_cols, from.label), detail::element_type::of<T>(), kind, from));
}

template <sparse_value T>
sharded_array<T> sharded_csr<T>::make_column_partitioned(std::size_t n_cols, site where) const {
  const detail::origin from{.label = "make_column_partitioned", .where = where};
  return detail::as_array<T>(
      distributed_
          ? distributed_->make_for_columns(n_cols, from)
          : detail::raw_array::allocate(state().column_layout(n_cols, rows() == cols(), from.label),
                                        detail::element_type::of<T>(), backing::contiguous, from));
}

template <sparse_value T>
sharded_array<T> sharded_csr<T>::make_vector(site where) const {
  if (distributed_) {
    distributed_->check_aligned("make_vector");
  } else if (rows() != cols()) {
    detail::refuse("make_vector", "the matrix is ", rows(), " x ", cols(),
                   ", so no vector fits both sides; use make_row_partitioned and "
                   "make_column_partitioned");
  }
  sharded_array<T> vector = make_row_partitioned(1, backing::contiguous, where);
  detail::write_zeros<T>(detail::internals::raw(vector).local(),
                         {.label = "make_vector", .where = where});
  return vector;
}

template <sparse_value T>
void sharded_csr<T>::set_values(std::span<const T> values, site where) {
  const detail::origin from{.label = "set_values", .where = where};
  if (distributed_) {
    distributed_->set_values(values, from);
  } else {
    detail::set_values_from_host(state(), values, from);
  }
}

template <sparse_value T>
void sharded_csr<T>::set_values(const sharded_array<T>& values, blocking mode, site where) {
  detail::set_values_from_places<T>(state(), detail::internals::raw(values), mode,
                                    {.label = "set_values", .where = where});
}

template <sparse_value T>
std::vector<shard_spec> sharded_csr<T>::row_layout(std::size_t n_cols) const {
  return detail::specs_of(state().row_layout(n_cols, "row_layout"));
}

template <sparse_value T>
host_csr<T> sharded_csr<T>::to_host(site where) const {
  const detail::origin from{.label = "to_host", .where = where};
  host_csr<T> matrix{.rows = rows(),
                     .cols = cols(),
                     .offsets = state().host_shape()->offsets,
                     .colinds = std::vector<std::int32_t>(nnz()),
                     .values = std::vector<T>(nnz())};
  detail::copy_to_host(state().colinds(), std::as_writable_bytes(std::span(matrix.colinds)),
                       blocking::yes, from);
  detail::copy_to_host(state().values(), std::as_writable_bytes(std::span(matrix.values)),
                       blocking::yes, from);
  return matrix;
}

template <sparse_value T>
void sharded_csr<T>::repartition(located<place_group> group,
                                 const std::vector<std::size_t>& boundaries) {
  const detail::origin from{.label = "repartition", .where = group.where()};
  static_cast<void>(state().checked_group(*group, from.label));
  const detail::eager_scope scope(detail::internals::state(*group), from.label);
  // The caller's own kernels may still be editing the values on the shards' streams.
  sync();
  auto moved =
      state().resplit(*group, detail::chosen_split(boundaries, host_offsets(), *group), from);
  state().invalidate_graphs(from.label);
  state_ = std::move(moved);
  sync();
}

template <sparse_value T>
void sharded_csr<T>::drop_plans() {
  if (distributed_) {
    distributed_->drop_plans();
  } else {
    state().drop_plans();
  }
}

template <sparse_value T>
void sharded_csr<T>::fork_from(const any_stream& source) const {
  detail::fork_from({&state().offsets(), &state().colinds(), &state().values()}, source);
}

template <sparse_value T>
void sharded_csr<T>::join_into(const any_stream& target) const {
  detail::join_into({&state().offsets(), &state().colinds(), &state().values()}, target);
}

template <sparse_value T>
void sharded_csr<T>::sync() const {
  if (distributed_) {
    distributed_->sync();
    return;
  }
  detail::sync({&state().offsets(), &state().colinds(), &state().values()});
}

template <sparse_value T>
std::vector<std::size_t> sharded_csr<T>::time_balanced_boundaries(
    std::span<const std::int64_t> offsets, const std::vector<std::size_t>& boundaries,
    const std::vector<double>& seconds) {
  detail::check_offsets("time_balanced_boundaries", offsets);
  return detail::time_balanced_boundaries(offsets, boundaries, seconds);
}

SHARDED_INSTANTIATE_CLASS(REAL, sharded_csr);

}  // namespace sharded
