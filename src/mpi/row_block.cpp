#include <sharded/detail/core/checks.hpp>

#include "comm/distribution.hpp"
#include "core/csr_checks.hpp"
#include "core/element_types.hpp"
#include "core/split.hpp"
#include "mpi/block_checks.hpp"
#include "mpi/transfers.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace sharded {
namespace detail {

/// An entry on its way to the owner of its column.
template <sparse_value T>
struct moving_entry {
  std::int64_t row;
  std::size_t own_column;
  T value;
};

}  // namespace detail

namespace {

using detail::moving_entry;

/// The rows of each rank.
std::vector<std::size_t> rows_of_ranks(const std::vector<std::size_t>& boundaries, std::size_t rows,
                                       std::size_t ranks, std::string_view call) {
  if (boundaries.size() + 1 != ranks) {
    detail::refuse(call, ranks, " processes need ", ranks - 1, " boundaries, not ",
                   boundaries.size(), "; give the first row of each rank but the first");
  }
  detail::check_boundaries(call, boundaries, rows, ranks);
  return detail::sizes_between(boundaries, rows);
}

/// The entries by the owner of their column, and otherwise in order. `counts` gets those of each.
template <sparse_value T>
std::vector<moving_entry<T>> sort_by_owner(const row_block<T>& block, std::size_t first_row,
                                           const detail::distribution& columns,
                                           std::vector<std::size_t>& counts) {
  for (const std::int64_t column : block.colinds) {
    ++counts[columns.owner(static_cast<std::size_t>(column))];
  }
  std::vector<std::size_t> next(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), next.begin(), std::size_t{0});
  std::vector<moving_entry<T>> entries(block.nnz());
  for (std::size_t row = 0, k = 0; row < block.rows(); ++row) {
    for (; std::cmp_less(k, block.offsets[row + 1]); ++k) {
      const auto column = static_cast<std::size_t>(block.colinds[k]);
      const std::size_t owner = columns.owner(column);
      entries[next[owner]++] = {static_cast<std::int64_t>(first_row + row),
                                column - columns.first(owner), block.values[k]};
    }
  }
  return entries;
}

template <sparse_value T>
row_block<T> rows_from_columns(std::span<const moving_entry<T>> entries, std::size_t rows,
                               std::size_t cols) {
  row_block<T> block{.cols = cols,
                     .offsets = std::vector<std::int64_t>(rows + 1),
                     .colinds = std::vector<std::int64_t>(entries.size()),
                     .values = std::vector<T>(entries.size())};
  for (const moving_entry<T>& entry : entries) {
    ++block.offsets[entry.own_column + 1];
  }
  std::partial_sum(block.offsets.begin(), block.offsets.end(), block.offsets.begin());
  std::vector<std::int64_t> next = block.offsets;
  for (const moving_entry<T>& entry : entries) {
    const auto k = static_cast<std::size_t>(next[entry.own_column]++);
    block.colinds[k] = entry.row;
    block.values[k] = entry.value;
  }
  return block;
}

}  // namespace

template <sparse_value T>
void detail::check_blocks(const process_group& processes, const row_block<T>& rows,
                          std::string_view call) {
  processes.check_same(rows.cols, call, "the number of columns");
  processes.together([&] {
    const std::string on_rank = concat(call, " on rank ", processes.rank());
    static_cast<void>(checked_bytes(on_rank, rows.cols, sizeof(T)));
    check_csr(on_rank, rows.rows(), rows.cols, rows.offsets, rows.colinds, rows.nnz());
  });
}

template <sparse_value T>
row_block<T> to_row_block(host_csr<T> rows) {
  return {.cols = rows.cols,
          .offsets = std::move(rows.offsets),
          .colinds = {rows.colinds.begin(), rows.colinds.end()},
          .values = std::move(rows.values)};
}

template <sparse_value T>
row_block<T> scatter_rows(const mpi_communicator& comm, const host_csr<T>& matrix,
                          const std::vector<std::size_t>& boundaries, int root) {
  constexpr std::string_view call = "scatter_rows";
  const detail::process_set& processes = detail::processes_of(detail::internals::state(comm));
  const std::size_t source = processes.agreed_root(root, call);
  const std::size_t dealt = processes.rank() == source ? processes.size() : 0;
  std::vector<std::size_t> rows(processes.size());
  std::vector<std::size_t> entries(processes.size());
  processes.together([&] {
    if (dealt != 0) {
      detail::check_csr(call, matrix.rows, matrix.cols, matrix.offsets, matrix.colinds,
                        matrix.nnz());
      rows = rows_of_ranks(
          boundaries.empty() ? detail::nnz_balanced_boundaries(matrix.offsets, dealt) : boundaries,
          matrix.rows, dealt, call);
    }
  });
  for (std::size_t rank = 0, first = 0; rank < dealt; first += rows[rank++]) {
    entries[rank] =
        static_cast<std::size_t>(matrix.offsets[first + rows[rank]] - matrix.offsets[first]);
  }
  host_csr<T> own{.rows = processes.all_to_all(rows, call)[source],
                  .cols = processes.all_gather(matrix.cols, call)[source]};
  const std::size_t nnz = processes.all_to_all(entries, call)[source];
  processes.together([&] {
    own.offsets.resize(own.rows + 1);
    own.colinds.resize(nnz);
    own.values.resize(nnz);
  });

  detail::transfers post(processes, call);
  post.receive(source, std::span(own.offsets));
  post.receive(source, std::span(own.colinds));
  post.receive(source, std::span(own.values));
  for (std::size_t rank = 0, first = 0; rank < dealt; first += rows[rank++]) {
    const auto start = static_cast<std::size_t>(matrix.offsets[first]);
    post.send(rank, std::span(matrix.offsets).subspan(first, rows[rank] + 1));
    post.send(rank, std::span(matrix.colinds).subspan(start, entries[rank]));
    post.send(rank, std::span(matrix.values).subspan(start, entries[rank]));
  }
  post.wait();
  for (const std::int64_t start = own.offsets.front(); std::int64_t& offset : own.offsets) {
    offset -= start;
  }
  row_block<T> block;
  processes.together([&] { block = to_row_block(std::move(own)); });
  return block;
}

template <sparse_value T>
row_block<T> transpose(const mpi_communicator& comm, const row_block<T>& rows,
                       const std::vector<std::size_t>& boundaries) {
  constexpr std::string_view call = "transpose";
  const detail::process_link& link = detail::internals::state(comm);
  const detail::process_group* const processes = link.processes.get();
  const std::size_t ranks = processes->size();
  detail::check_blocks(*processes, rows, call);
  std::vector<std::size_t> sizes;
  processes->together([&] {
    sizes = boundaries.empty() ? detail::even_sizes(rows.cols, ranks)
                               : rows_of_ranks(boundaries, rows.cols, ranks, call);
  });
  const auto sources = detail::distribution::gather(link, rows.rows(), call);
  const auto columns = detail::distribution::gather(link, sizes[processes->rank()], call);

  std::vector<std::size_t> sent(ranks);
  std::vector<moving_entry<T>> outgoing;
  processes->together([&] {
    if (columns != detail::distribution(link, sizes, call)) {
      detail::refuse(call, "the ranks differ in their boundaries; give every rank the same");
    }
    outgoing = sort_by_owner(rows, sources.own_first(), columns, sent);
  });
  const std::vector<std::size_t> received = processes->all_to_all(sent, call);
  std::vector<moving_entry<T>> incoming;
  processes->together([&] { incoming.resize(std::reduce(received.begin(), received.end())); });
  processes->exchange_parts(outgoing, sent, std::span(incoming), received, call);
  outgoing = std::vector<moving_entry<T>>();
  row_block<T> block;
  processes->together(
      [&] { block = rows_from_columns<T>(incoming, columns.own_size(), sources.total()); });
  return block;
}

SHARDED_INSTANTIATE(REAL, detail::check_blocks);
SHARDED_INSTANTIATE(REAL, to_row_block);
SHARDED_INSTANTIATE(REAL, scatter_rows);
SHARDED_INSTANTIATE(REAL, transpose);

}  // namespace sharded
