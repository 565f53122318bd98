// Builds a distributed matrix from each process's rows or triplets, and rebalances it.

#include <sharded/detail/core/checks.hpp>
#include <sharded/mpi/containers.hpp>

#include "core/element_types.hpp"
#include "core/split.hpp"
#include "mpi/row_block.hpp"
#include "runtime/capture.hpp"
#include "sparse/distributed_algebra.hpp"

#include <array>
#include <string>
#include <utility>

namespace sharded {
namespace {

/// `own` is the option of that name. Without it the indices are split like `model`, or else evenly.
detail::distribution owners_of(const detail::process_link& link, std::size_t total,
                               std::optional<std::size_t> own, const detail::distribution* model,
                               std::string_view option, std::string_view call) {
  const detail::process_group* const processes = link.processes.get();
  processes->check_same(int{own.has_value()}, call, detail::concat("whether ", option, " is set"));
  if (!own) {
    return model != nullptr && model->total() == total
               ? *model
               : detail::distribution(link, detail::even_sizes(total, processes->size()), call);
  }
  const std::vector<std::size_t> sizes = processes->all_gather(*own, call);
  processes->together([&] {
    if (const std::size_t sum = detail::checked_total(call, sizes); sum != total) {
      detail::refuse(call, "the ranks' ", option, " add up to ", sum, " and the matrix has ", total,
                     option == "local_rows" ? " rows" : " columns", "; they must be equal");
    }
  });
  return {link, sizes, call};
}

/// `consumed` is `rows`, if they may be freed, or null.
template <sparse_value T>
std::unique_ptr<detail::distributed_rows<T>> distribute(located<place_group> group,
                                                        const mpi_communicator& comm,
                                                        const row_block<T>& rows,
                                                        row_block<T>* consumed,
                                                        const distributed_csr_options& options) {
  const detail::setup_call call{group, {.label = "distributed_csr", .where = group.where()}};
  const std::string_view name = call.from.label;
  const detail::eager_scope scope(detail::internals::state(*group), name);
  const detail::process_link& link = detail::internals::state(comm);
  detail::check_blocks(*link.processes, rows, name);
  const auto row_owners = detail::distribution::gather(link, rows.rows(), name);
  const auto columns =
      owners_of(link, rows.cols, options.local_cols, &row_owners, "local_cols", name);
  std::unique_ptr<detail::distributed_rows<T>> made;
  detail::collectively(&row_owners, [&] {
    const std::string on_rank = detail::concat(name, " on rank ", link.processes->rank());
    if (options.local_rows.value_or(rows.rows()) != rows.rows()) {
      detail::refuse(on_rank, "local_rows is ", *options.local_rows, " and the block has ",
                     rows.rows(), " rows; leave it unset");
    }
    detail::split_rows<T> split =
        detail::split_by_need(rows, row_owners.own_first(), columns.own(), on_rank);
    csr_options local = options.local;
    // Vectors are split as the interior is, and so by the work of whole rows.
    if (local.boundaries.empty()) {
      local.boundaries = detail::nnz_balanced_boundaries(rows.offsets, group->size());
    }
    if (consumed != nullptr) {
      *consumed = {};
    }
    sharded_csr<T> interior(group, std::exchange(split.interior, {}), local);
    made = std::make_unique<detail::distributed_rows<T>>(
        call, detail::matrix_halves<T>::from_parts(call, row_owners, columns, std::move(interior),
                                                   std::move(split.waiting)));
  });
  return made;
}

}  // namespace

template <sparse_value T>
distributed_csr<T>::distributed_csr(located<place_group> group, const mpi_communicator& comm,
                                    const row_block<T>& rows,
                                    const distributed_csr_options& options)
    : sharded_csr<T>(distribute<T>(group, comm, rows, nullptr, options)) {}

template <sparse_value T>
distributed_csr<T>::distributed_csr(
    located<place_group> group, const mpi_communicator& comm,
    row_block<T>&& rows,  // NOLINT(*-param-not-moved): it is emptied.
    const distributed_csr_options& options)
    : sharded_csr<T>(distribute<T>(group, comm, rows, &rows, options)) {}

template <sparse_value T>
distributed_csr<T>::distributed_csr(std::unique_ptr<detail::distributed_rows<T>> rows) noexcept
    : sharded_csr<T>(std::move(rows)) {}

template <sparse_value T>
distributed_csr<T> distributed_csr<T>::from_triplets(
    located<place_group> group, const mpi_communicator& comm, std::size_t rows, std::size_t cols,
    std::span<const std::int64_t> i, std::span<const std::int64_t> j, std::span<const T> values,
    const distributed_csr_options& options) {
  const detail::setup_call call{group, {.label = "from_triplets", .where = group.where()}};
  const std::string_view name = call.from.label;
  const detail::eager_scope scope(detail::internals::state(*group), name);
  const detail::process_link& link = detail::internals::state(comm);
  link.processes->check_same(std::array{rows, cols}, name, "the shape of the matrix");
  const auto row_owners = owners_of(link, rows, options.local_rows, nullptr, "local_rows", name);
  const auto columns = owners_of(link, cols, options.local_cols, &row_owners, "local_cols", name);
  std::unique_ptr<detail::distributed_rows<T>> made;
  detail::collectively(&row_owners, [&] {
    made = detail::assemble_across(call, row_owners, columns, i, j, values, options.local);
  });
  return distributed_csr(std::move(made));
}

template <sparse_value T>
distributed_csr<T> distributed_csr<T>::from_triplets(
    located<place_group> group, const mpi_communicator& comm, std::size_t rows, std::size_t cols,
    std::span<const std::int32_t> i, std::span<const std::int32_t> j, std::span<const T> values,
    const distributed_csr_options& options) {
  using wide = std::vector<std::int64_t>;
  return from_triplets(group, comm, rows, cols, wide(i.begin(), i.end()), wide(j.begin(), j.end()),
                       values, options);
}

template <sparse_value T>
row_block<T> to_row_block(located<place_group> group, const sharded_csr<T>& matrix) {
  const detail::distributed_rows<T>* const own = detail::internals::distributed(matrix);
  if (own == nullptr) {
    return to_row_block(matrix.to_host(group.where()));
  }
  const detail::setup_call call{group, {.label = "to_row_block", .where = group.where()}};
  const detail::eager_scope scope(detail::internals::state(*group), call.from.label);
  detail::host_rows rows = own->download(call);
  return {.cols = matrix.cols(),
          .offsets = {rows.offsets.begin(), rows.offsets.end()},
          .colinds = std::move(rows.columns),
          .values = detail::rounded_values<T>(std::move(rows.values))};
}

template <sparse_value T>
distributed_rebalance_report rebalance(located<place_group> group, distributed_csr<T>& matrix,
                                       const rebalance_options& options) {
  static_cast<void>(matrix.rows());  // Refuses one that was moved from.
  auto [interior, waiting] = detail::internals::distributed(matrix)->rebalance(group, options);
  return {.interior = std::move(interior), .waiting = std::move(waiting)};
}

template <sparse_value T>
using distributed_rebalance = distributed_rebalance_report(located<place_group>,
                                                           distributed_csr<T>&,
                                                           const rebalance_options&);

template <sparse_value T>
using download_block = row_block<T>(located<place_group>, const sharded_csr<T>&);

SHARDED_INSTANTIATE_CLASS(REAL, distributed_csr);
SHARDED_INSTANTIATE_OVERLOAD(REAL, to_row_block, download_block);
SHARDED_INSTANTIATE_OVERLOAD(REAL, rebalance, distributed_rebalance);

}  // namespace sharded
