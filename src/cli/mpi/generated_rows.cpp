#include "generated_rows.hpp"

#include <sharded/io/generators.hpp>

#include "../world.hpp"

#include <algorithm>
#include <cstdint>

namespace sharded::cli {
namespace {

/// The offsets of rows `[first, last)`, which are generated a few at a time and dropped.
std::vector<std::uint64_t> count_entries(const std::string& name, std::size_t first,
                                         std::size_t last) {
  constexpr std::size_t batch = 512;
  std::vector<std::uint64_t> offsets{0};
  offsets.reserve(last - first + 1);
  for (std::size_t row = first; row < last; row += batch) {
    const host_csr<double> rows = generate_matrix<double>(name, row, std::min(row + batch, last));
    const std::uint64_t before = offsets.back();
    for (std::size_t i = 1; i <= rows.rows; ++i) {
      offsets.push_back(before + static_cast<std::uint64_t>(rows.offsets[i]));
    }
  }
  return offsets;
}

void append_rows(row_block<double>& block, const host_csr<double>& rows, std::size_t first_column) {
  const std::int64_t before = block.offsets.back();
  for (std::size_t i = 1; i <= rows.rows; ++i) {
    block.offsets.push_back(before + rows.offsets[i]);
  }
  for (const std::int32_t column : rows.colinds) {
    block.colinds.push_back(static_cast<std::int64_t>(first_column) + column);
  }
  block.values.insert(block.values.end(), rows.values.begin(), rows.values.end());
}

}  // namespace

std::vector<std::size_t> balanced_cuts(const request& wanted) {
  // Each rank counts the entries of an equal part of one tile, and finds the cuts that fall in it.
  const std::size_t ranks = world::size();
  const std::size_t order = generated_shape(wanted.matrix).rows;
  const std::size_t first = order * world::rank() / ranks;
  const std::size_t last = order * (world::rank() + 1) / ranks;
  const std::vector<std::uint64_t> offsets =
      world::together([&] { return count_entries(wanted.matrix, first, last); });
  std::uint64_t through = 0;
  std::uint64_t total = 0;
  MPI_Scan(&offsets.back(), &through, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(&offsets.back(), &total, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  const std::uint64_t before = through - offsets.back();

  std::vector<std::uint64_t> cuts;
  for (std::size_t rank = 1; rank < ranks; ++rank) {
    const std::size_t tiles_before = rank * wanted.tile / ranks;
    const std::uint64_t entry = total * (rank * wanted.tile % ranks) / ranks;
    const auto found = std::ranges::lower_bound(offsets, entry - std::min(entry, before));
    const std::size_t row =
        found == offsets.end() ? order : first + static_cast<std::size_t>(found - offsets.begin());
    cuts.push_back((tiles_before * order) + row);
  }
  MPI_Allreduce(MPI_IN_PLACE, cuts.data(), static_cast<int>(cuts.size()), MPI_UINT64_T, MPI_MIN,
                MPI_COMM_WORLD);
  return {cuts.begin(), cuts.end()};
}

row_block<double> generate_rows(const request& wanted, std::size_t first, std::size_t last) {
  if (wanted.tile == 1) {
    return to_row_block(generate_matrix<double>(wanted.matrix, first, last));
  }
  const std::size_t order = generated_shape(wanted.matrix).rows;
  row_block<double> block{.cols = order * wanted.tile};
  if (first == last) {
    return block;
  }
  // The rows are the end of one tile, some whole tiles, and the start of another.
  const std::size_t start = first - (first % order);
  const std::size_t head_end = std::min(last, start + order);
  const std::size_t whole_tiles = (last - head_end) / order;
  const auto part = [&](std::size_t from, std::size_t to) {
    return generate_matrix<double>(wanted.matrix, from, to);
  };
  const host_csr<double> head = part(first - start, head_end - start);
  const host_csr<double> whole = part(0, whole_tiles > 0 ? order : 0);
  const host_csr<double> tail = part(0, (last - head_end) % order);
  const std::size_t nnz = head.nnz() + (whole_tiles * whole.nnz()) + tail.nnz();
  block.offsets.reserve(last - first + 1);
  block.colinds.reserve(nnz);
  block.values.reserve(nnz);
  append_rows(block, head, start);
  for (std::size_t tile = 0; tile < whole_tiles; ++tile) {
    append_rows(block, whole, head_end + (tile * order));
  }
  append_rows(block, tail, head_end + (whole_tiles * order));
  return block;
}

}  // namespace sharded::cli
