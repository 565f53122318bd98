#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/sort.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/sparse/column_check.hpp>
#include <sharded/sparse/csr_state.hpp>
#include <sharded/sparse/transpose.hpp>
#include <sharded/sparse/transpose_kernels.hpp>

namespace sharded {
namespace detail {
namespace {

template <class T>
std::span<T> elements_of(const region& memory) noexcept {
  return {memory.as<T>(), memory.bytes / sizeof(T)};
}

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
                     .sources = array_access::make<std::uint64_t>(raw_array::allocate(
                         layout, element_type::of<std::uint64_t>(), backing::separate, from))};
  copy_between(matrix.colinds(), columns, blocking::no, from);
  iota(group, order.sources, 0, blocking::no);
  sort_by_key(group, array_access::make<std::int32_t>(columns), order.sources);

  const buffer<std::int64_t> offsets(layout.front().home, order.offsets.size(), from);
  const std::span sorted(reinterpret_cast<const std::int32_t*>(columns.contiguous_data(from.label)),
                         columns.size());
  batch work(group_access::state(*group), from);
  work.add(layout.front().home, count_columns_below(sorted, {offsets.data(), offsets.size()}))
      .uses_range(columns.regions(0, columns.size()), access_mode::read)
      .writes(offsets.memory());
  work.run(blocking::no);
  offsets.download(order.offsets, from);
  return order;
}

void write_columns(const csr_state& original, const csr_state& transposed, const origin& from) {
  const std::span<const std::int64_t> host = original.shape().offsets;
  const buffer<std::int64_t> offsets(transposed.shard(0).home, host.size(), from);
  offsets.upload(host, from);
  batch work(original.values().group(from.label), from);
  for (std::size_t i = 0; i < transposed.shard_count(); ++i) {
    const region& sources = transposed.transposed()->sources.at(i).memory;
    const extent& columns = transposed.colinds().at(i);
    work.add(columns.home(),
             find_source_rows({offsets.data(), offsets.size()}, elements_of<std::uint64_t>(sources),
                              elements_of<std::int32_t>(columns.memory)))
        .reads(offsets.memory())
        .reads(sources)
        .writes(columns.memory);
  }
  work.run(blocking::no);
}

template <sparse_value T>
void write_values(const csr_state& original, const csr_state& transposed, blocking mode,
                  const origin& from) {
  constexpr std::size_t most = value_slices<T>::capacity;
  batch work(original.values().group(from.label), from);
  for (std::span rest = original.values().extents(); !rest.empty();) {
    const std::span some = rest.first(std::min(most, rest.size()));
    rest = rest.subspan(some.size());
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
        work.add(values.home(),
                 gather_values(slices, elements_of<std::uint64_t>(sources), values.memory.as<T>()))
            .uses(memory, access_mode::read)
            .reads(sources)
            .writes(values.memory);
      }
    }
  }
  work.run(mode);
}

}  // namespace
}  // namespace detail

template <sparse_value T>
sharded_csr<T> transpose(located<place_group> group, const sharded_csr<T>& matrix,
                         const csr_options& options) {
  const detail::origin from{.label = "transpose", .where = group.where()};
  const detail::csr_state& original = detail::csr_access::state(matrix);
  static_cast<void>(original.checked_group(*group, from.label));
  const detail::eager_scope scope(detail::group_access::state(*group), from.label);
  if (matrix.rows() > max_sparse_index) {
    detail::fail(error_code::too_large, from.label, "it would have ", matrix.rows(),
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
  detail::copy_between(detail::array_access::raw(order.sources), result->transposed()->sources,
                       blocking::no, from);
  detail::write_columns(original, *result, from);
  detail::write_values<T>(original, *result, blocking::yes, from);
  return detail::csr_access::make<T>(std::move(result));
}

template <sparse_value T>
void refresh_transpose(located<place_group> group, const sharded_csr<T>& matrix,
                       sharded_csr<T>& transposed, blocking mode) {
  const detail::origin from{.label = "refresh_transpose", .where = group.where()};
  const detail::csr_state& original = detail::csr_access::state(matrix);
  const detail::csr_state& copy = detail::csr_access::state(transposed);
  static_cast<void>(original.checked_group(*group, from.label));
  if (!copy.transposed() || copy.transposed()->original != original.pattern()) {
    detail::refuse(from.label,
                   "the second matrix was not made from the first by transpose, or drop_plans has "
                   "since been called on one of them; call transpose again");
  }
  detail::write_values<T>(original, copy, mode, from);
}

template sharded_csr<float> transpose(located<place_group>, const sharded_csr<float>&,
                                      const csr_options&);
template void refresh_transpose(located<place_group>, const sharded_csr<float>&,
                                sharded_csr<float>&, blocking);
template sharded_csr<double> transpose(located<place_group>, const sharded_csr<double>&,
                                       const csr_options&);
template void refresh_transpose(located<place_group>, const sharded_csr<double>&,
                                sharded_csr<double>&, blocking);

}  // namespace sharded
