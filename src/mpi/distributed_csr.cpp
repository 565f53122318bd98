// Builds a distributed matrix from each process's block of rows, and rebalances it.

#include <sharded/detail/core/checks.hpp>
#include <sharded/mpi/containers.hpp>

#include "core/element_types.hpp"
#include "core/split.hpp"
#include "mpi/row_block.hpp"
#include "runtime/capture.hpp"
#include "sparse/csr_state.hpp"
#include "sparse/distributed_rows.hpp"

#include <utility>

namespace sharded {
namespace {

detail::distribution column_owners(const detail::process_link& link,
                                   const detail::distribution& rows, std::size_t cols,
                                   std::optional<std::size_t> own, std::string_view call) {
  const detail::process_group* const processes = link.processes.get();
  processes->check_same(int{own.has_value()}, call, "whether local_cols is set");
  if (!own) {
    return cols == rows.total()
               ? rows
               : detail::distribution(link, detail::even_sizes(cols, processes->size()), call);
  }
  const std::vector<std::size_t> sizes = processes->all_gather(*own, call);
  processes->together([&] {
    if (const std::size_t total = detail::checked_total(call, sizes); total != cols) {
      detail::refuse(call, "the ranks' local_cols add up to ", total, " and the matrix has ", cols,
                     " columns; they must be equal");
    }
  });
  return {link, sizes, call};
}

template <sparse_value T>
typename detail::distributed_rows<T>::halves place_halves(located<place_group> group,
                                                          detail::split_rows<T>& split,
                                                          const csr_options& options,
                                                          const detail::origin& from) {
  const stream home = group->stream(0, options.color);
  return {.interior = {group, std::exchange(split.interior, {}), options},
          .waiting = {group,
                      std::exchange(split.waiting, {}),
                      {.backing = options.backing, .color = options.color}},
          .waiting_rows = {home, std::move(split.waiting_rows), from},
          .own_columns = {home, std::move(split.own_columns), from}};
}

/// `consumed` is `rows`, if they may be freed, or null.
template <sparse_value T>
std::unique_ptr<detail::distributed_rows<T>> distribute(located<place_group> group,
                                                        const mpi_communicator& comm,
                                                        const row_block<T>& rows,
                                                        row_block<T>* consumed,
                                                        const distributed_csr_options& options) {
  const detail::origin from{.label = "distributed_csr", .where = group.where()};
  const detail::eager_scope scope(detail::internals::state(*group), from.label);
  const detail::process_link& link = detail::internals::state(comm);
  const detail::process_group* const processes = link.processes.get();
  detail::check_blocks(*processes, rows, from.label);
  const auto row_owners = detail::distribution::gather(link, rows.rows(), from.label);
  typename detail::distributed_rows<T>::shape whole{
      .rows = row_owners,
      .columns = column_owners(link, row_owners, rows.cols, options.local_cols, from.label),
      .nnz = detail::distribution::gather(link, rows.nnz(), from.label).total()};

  detail::split_rows<T> split;
  std::vector<typename detail::distributed_rows<T>::halves> own;
  processes->together([&] {
    split = detail::split_by_need(rows,
                                  {.first = whole.columns.own_first(),
                                   .size = whole.columns.own_size(),
                                   .matches_rows = whole.rows == whole.columns},
                                  detail::concat(from.label, " on rank ", processes->rank()));
    csr_options local = options.local;
    // Vectors are split as the interior is, and so by the work of whole rows.
    if (local.boundaries.empty()) {
      local.boundaries = detail::nnz_balanced_boundaries(rows.offsets, group->size());
    }
    if (consumed != nullptr) {
      *consumed = {};
    }
    own.push_back(place_halves(group, split, local, from));
  });
  detail::halo<T> remote(*group, whole.columns, split.remote_columns, from);
  return std::make_unique<detail::distributed_rows<T>>(std::move(whole), std::move(own.front()),
                                                       std::move(remote));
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

SHARDED_INSTANTIATE_CLASS(REAL, distributed_csr);
SHARDED_INSTANTIATE_OVERLOAD(REAL, rebalance, distributed_rebalance);

}  // namespace sharded
