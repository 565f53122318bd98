// Blocks of rows on the hosts: scattering, transposing, checking and splitting them.

#include "mpi/row_block.hpp"

#include <sharded/detail/core/checks.hpp>

#include "comm/distribution.hpp"
#include "core/csr_checks.hpp"
#include "core/element_types.hpp"
#include "core/split.hpp"
#include "mpi/messages.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

namespace sharded {
namespace detail {

/// An entry on its way to the owner of its column.
template <sparse_value T>
struct transposed_entry {
  std::int64_t row;
  std::size_t own_column;
  T value;
};

namespace {

/// The rows of each rank.
std::vector<std::size_t> rows_of_ranks(const std::vector<std::size_t>& boundaries, std::size_t rows,
                                       std::size_t ranks, std::string_view call) {
  if (boundaries.size() + 1 != ranks) {
    refuse(call, ranks, " processes need ", ranks - 1, " boundaries, not ", boundaries.size(),
           "; give the first row of each rank but the first");
  }
  check_boundaries(call, boundaries, rows, ranks);
  return sizes_between(boundaries, rows);
}

/// The entries by the owner of their column, and otherwise in order. `counts` gets those of each.
template <sparse_value T>
std::vector<transposed_entry<T>> sort_by_owner(const row_block<T>& block, std::size_t first_row,
                                               const distribution& columns,
                                               std::vector<std::size_t>& counts) {
  for (const std::int64_t column : block.colinds) {
    ++counts[columns.owner(static_cast<std::size_t>(column))];
  }
  std::vector<std::size_t> next(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), next.begin(), std::size_t{0});
  std::vector<transposed_entry<T>> entries(block.nnz());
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
row_block<T> rows_from_columns(std::span<const transposed_entry<T>> entries, std::size_t rows,
                               std::size_t cols) {
  row_block<T> block{.cols = cols,
                     .offsets = std::vector<std::int64_t>(rows + 1),
                     .colinds = std::vector<std::int64_t>(entries.size()),
                     .values = std::vector<T>(entries.size())};
  for (const transposed_entry<T>& entry : entries) {
    ++block.offsets[entry.own_column + 1];
  }
  std::partial_sum(block.offsets.begin(), block.offsets.end(), block.offsets.begin());
  std::vector<std::int64_t> next = block.offsets;
  for (const transposed_entry<T>& entry : entries) {
    const auto k = static_cast<std::size_t>(next[entry.own_column]++);
    block.colinds[k] = entry.row;
    block.values[k] = entry.value;
  }
  return block;
}

}  // namespace

template <sparse_value T>
void check_blocks(const process_group& processes, const row_block<T>& rows, std::string_view call) {
  processes.check_same(rows.cols, call, "the number of columns");
  processes.together([&] {
    const std::string on_rank = concat(call, " on rank ", processes.rank());
    static_cast<void>(checked_bytes(on_rank, rows.cols, sizeof(T)));
    check_csr(on_rank, rows.rows(), rows.cols, rows.offsets, rows.colinds, rows.nnz());
  });
}

template <sparse_value T>
split_rows<T> split_by_need(const row_block<T>& rows, std::size_t first_row,
                            index_range own_columns, std::string_view call) {
  check_fits_process(rows.rows(), " rows", call);
  check_fits_process(own_columns.size(), " own columns", call);
  const auto of_row = [&]<class Entry>(const std::vector<Entry>& entries, std::size_t row) {
    return std::span(entries.begin() + rows.offsets[row], entries.begin() + rows.offsets[row + 1]);
  };
  const auto own_index = [own_columns](std::int64_t column) {
    return static_cast<std::size_t>(column) - own_columns.first;
  };
  const auto waits = [&](std::size_t row) {
    return std::ranges::any_of(of_row(rows.colinds, row), [&](std::int64_t column) {
      return own_index(column) >= own_columns.size();
    });
  };
  split_rows<T> split{.interior = {.rows = rows.rows(), .cols = own_columns.size()}};
  auto& [interior, waiting] = split;
  std::size_t waiting_entries = 0;
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    waiting_entries += waits(row) ? of_row(rows.colinds, row).size() : 0;
  }
  waiting.columns.reserve(waiting_entries);
  waiting.values.reserve(waiting_entries);
  interior.offsets.reserve(rows.rows() + 1);
  interior.colinds.reserve(rows.nnz() - waiting_entries);
  interior.values.reserve(rows.nnz() - waiting_entries);
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    const std::span<const std::int64_t> columns = of_row(rows.colinds, row);
    const std::span<const T> values = of_row(rows.values, row);
    if (waits(row)) {
      waiting.rows.push_back(static_cast<std::int64_t>(first_row + row));
      waiting.columns.insert(waiting.columns.end(), columns.begin(), columns.end());
      waiting.values.insert(waiting.values.end(), values.begin(), values.end());
      waiting.offsets.push_back(waiting.columns.size());
    } else {
      for (const std::int64_t column : columns) {
        interior.colinds.push_back(static_cast<std::int32_t>(own_index(column)));
      }
      interior.values.insert(interior.values.end(), values.begin(), values.end());
    }
    interior.offsets.push_back(static_cast<std::int64_t>(interior.nnz()));
  }
  return split;
}

SHARDED_INSTANTIATE(REAL, check_blocks);
SHARDED_INSTANTIATE(REAL, split_by_need);

}  // namespace detail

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
  const std::size_t receivers = processes.rank() == source ? processes.size() : 0;
  std::vector<std::size_t> rows(processes.size());
  std::vector<std::size_t> entries(processes.size());
  processes.together([&] {
    if (receivers != 0) {
      detail::check_csr(call, matrix.rows, matrix.cols, matrix.offsets, matrix.colinds,
                        matrix.nnz());
      rows = detail::rows_of_ranks(boundaries.empty()
                                       ? detail::nnz_balanced_boundaries(matrix.offsets, receivers)
                                       : boundaries,
                                   matrix.rows, receivers, call);
    }
  });
  for (std::size_t rank = 0, first = 0; rank < receivers; first += rows[rank++]) {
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

  detail::request_set requests(processes, call);
  requests.receive(source, std::span(own.offsets));
  requests.receive(source, std::span(own.colinds));
  requests.receive(source, std::span(own.values));
  for (std::size_t rank = 0, first = 0; rank < receivers; first += rows[rank++]) {
    const auto start = static_cast<std::size_t>(matrix.offsets[first]);
    requests.send(rank, std::span(matrix.offsets).subspan(first, rows[rank] + 1));
    requests.send(rank, std::span(matrix.colinds).subspan(start, entries[rank]));
    requests.send(rank, std::span(matrix.values).subspan(start, entries[rank]));
  }
  requests.wait();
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
                               : detail::rows_of_ranks(boundaries, rows.cols, ranks, call);
  });
  const auto sources = detail::distribution::gather(link, rows.rows(), call);
  const auto columns = detail::distribution::gather(link, sizes[processes->rank()], call);

  std::vector<std::size_t> sent(ranks);
  std::vector<detail::transposed_entry<T>> outgoing;
  processes->together([&] {
    if (columns != detail::distribution(link, sizes, call)) {
      detail::refuse(call, "the ranks differ in their boundaries; give every rank the same");
    }
    outgoing = detail::sort_by_owner(rows, sources.own_first(), columns, sent);
  });
  const std::vector<detail::transposed_entry<T>> incoming =
      processes->deliver<detail::transposed_entry<T>>(outgoing, sent, call).values;
  outgoing = std::vector<detail::transposed_entry<T>>();
  row_block<T> block;
  processes->together(
      [&] { block = detail::rows_from_columns<T>(incoming, columns.own_size(), sources.total()); });
  return block;
}

template <sparse_value T>
using widen_rows = row_block<T>(host_csr<T>);

SHARDED_INSTANTIATE_OVERLOAD(REAL, to_row_block, widen_rows);
SHARDED_INSTANTIATE(REAL, scatter_rows);
SHARDED_INSTANTIATE(REAL, transpose);

}  // namespace sharded
