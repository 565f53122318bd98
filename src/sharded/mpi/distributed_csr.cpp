#include <sharded/core/checked.hpp>
#include <sharded/core/split.hpp>
#include <sharded/mpi/block_checks.hpp>
#include <sharded/mpi/distributed_state.hpp>
#include <sharded/mpi/split_rows.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/sparse/csr_state.hpp>

#include <utility>

namespace sharded {
namespace {

using shared_processes = std::shared_ptr<const detail::process_set>;

detail::partition column_owners(const shared_processes& processes, const detail::partition& rows,
                                std::size_t cols, std::optional<std::size_t> own,
                                std::string_view call) {
  processes->check_same(int{own.has_value()}, call, "whether local_cols is set");
  if (!own) {
    return cols == rows.total()
               ? rows
               : detail::partition(processes, detail::even_sizes(cols, processes->size()), call);
  }
  const std::vector<std::size_t> sizes = processes->all_gather(*own, call);
  processes->together([&] {
    if (const std::size_t total = detail::checked_total(call, sizes); total != cols) {
      detail::refuse(call, "the ranks' local_cols add up to ", total, " and the matrix has ", cols,
                     " columns; they must be equal");
    }
  });
  return {processes, sizes, call};
}

template <sparse_value T>
typename detail::distributed_state<T>::halves place_halves(located<place_group> group,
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

template <sparse_value T>
distributed_vector<T> make_distributed(std::span<const detail::placed_shard> shards,
                                       const detail::partition& owners, std::size_t n_cols,
                                       const detail::origin& from) {
  detail::partition elements = owners.widened(n_cols, from.label);
  return detail::vector_access::make<T>(
      {detail::raw_array::allocate(shards, detail::element_type::of<T>(), backing::contiguous,
                                   from),
       std::move(elements)});
}

/// `consumed` is `rows`, if they may be freed, or null.
template <sparse_value T>
std::unique_ptr<detail::distributed_state<T>> distribute(located<place_group> group,
                                                         const mpi_communicator& comm,
                                                         const row_block<T>& rows,
                                                         row_block<T>* consumed,
                                                         const distributed_csr_options& options) {
  const detail::origin from{.label = "distributed_csr", .where = group.where()};
  const detail::eager_scope scope(detail::group_access::state(*group), from.label);
  const shared_processes& processes = detail::mpi_access::processes(comm);
  detail::check_blocks(*processes, rows, from.label);
  const auto row_owners = detail::partition::gather(processes, rows.rows(), from.label);
  typename detail::distributed_state<T>::shape whole{
      .rows = row_owners,
      .columns = column_owners(processes, row_owners, rows.cols, options.local_cols, from.label),
      .nnz = detail::partition::gather(processes, rows.nnz(), from.label).total()};

  detail::split_rows<T> split;
  std::vector<typename detail::distributed_state<T>::halves> own;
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
  return std::make_unique<detail::distributed_state<T>>(std::move(whole), std::move(own.front()),
                                                        std::move(remote));
}

}  // namespace

template <sparse_value T>
distributed_csr<T>::distributed_csr(located<place_group> group, const mpi_communicator& comm,
                                    const row_block<T>& rows,
                                    const distributed_csr_options& options)
    : state_(distribute<T>(group, comm, rows, nullptr, options)) {}

template <sparse_value T>
distributed_csr<T>::distributed_csr(
    located<place_group> group, const mpi_communicator& comm,
    row_block<T>&& rows,  // NOLINT(*-param-not-moved): it is emptied.
    const distributed_csr_options& options)
    : state_(distribute<T>(group, comm, rows, &rows, options)) {}

template <sparse_value T>
distributed_csr<T>::distributed_csr(distributed_csr&& other) noexcept = default;
template <sparse_value T>
distributed_csr<T>& distributed_csr<T>::operator=(distributed_csr&& other) noexcept = default;
template <sparse_value T>
distributed_csr<T>::~distributed_csr() = default;

template <sparse_value T>
detail::distributed_state<T>& distributed_csr<T>::state() const {
  if (!state_) {
    detail::refuse("distributed_csr",
                   "this matrix was moved from; use the one that it was moved to");
  }
  return *state_;
}

template <sparse_value T>
std::size_t distributed_csr<T>::rows() const {
  return state().whole().rows.total();
}

template <sparse_value T>
std::size_t distributed_csr<T>::cols() const {
  return state().whole().columns.total();
}

template <sparse_value T>
std::size_t distributed_csr<T>::nnz() const {
  return state().whole().nnz;
}

template <sparse_value T>
std::vector<std::size_t> distributed_csr<T>::boundaries() const {
  return state().whole().rows.boundaries();
}

template <sparse_value T>
std::size_t distributed_csr<T>::row_offset() const {
  return state().whole().rows.own_first();
}

template <sparse_value T>
std::size_t distributed_csr<T>::local_rows() const {
  return state().whole().rows.own_size();
}

template <sparse_value T>
std::size_t distributed_csr<T>::column_offset() const {
  return state().whole().columns.own_first();
}

template <sparse_value T>
std::size_t distributed_csr<T>::local_cols() const {
  return state().whole().columns.own_size();
}

template <sparse_value T>
std::size_t distributed_csr<T>::local_nnz() const {
  return state().own().interior.nnz() + state().own().waiting.nnz();
}

template <sparse_value T>
halo_summary distributed_csr<T>::halo() const {
  const detail::halo<T>& remote = state().remote();
  return {.received = remote.received(),
          .sent = remote.sent(),
          .neighbors = remote.neighbors(),
          .waiting_rows = state().own().waiting.rows()};
}

template <sparse_value T>
distributed_vector<T> distributed_csr<T>::make_row_partitioned(std::size_t n_cols,
                                                               site where) const {
  const detail::origin from{.label = "make_row_partitioned", .where = where};
  return make_distributed<T>(
      detail::csr_access::state(state().own().interior).row_layout(n_cols, from.label),
      state().whole().rows, n_cols, from);
}

template <sparse_value T>
distributed_vector<T> distributed_csr<T>::make_column_partitioned(std::size_t n_cols,
                                                                  site where) const {
  const detail::origin from{.label = "make_column_partitioned", .where = where};
  const detail::partition& columns = state().whole().columns;
  std::vector<detail::placed_shard> shards =
      detail::csr_access::state(state().own().interior).row_layout(n_cols, from.label);
  if (columns != state().whole().rows) {
    const std::vector<std::size_t> shares = detail::even_sizes(columns.own_size(), shards.size());
    for (std::size_t i = 0; i < shards.size(); ++i) {
      shards[i].size = detail::checked_bytes(from.label, shares[i], n_cols);
    }
  }
  return make_distributed<T>(shards, columns, n_cols, from);
}

template class distributed_csr<float>;
template class distributed_csr<double>;

}  // namespace sharded
