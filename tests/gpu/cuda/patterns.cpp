#include <sharded/io/generators.hpp>

#include "spec/model/spmv.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/plans.hpp"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace sharded::test {
namespace {

/// Of a product that is also checked.
double index_bytes_an_entry(const host_csr<double>& host) {
  double bytes = 0;
  with_group(2, [&](const place_group& group) {
    const sharded_csr matrix(group, host);
    const std::vector<double> x = random_values<double>(host.cols, 1);
    sharded_array<double> y = matrix.make_row_partitioned();
    spmv(group, matrix, upload(group, x), y);
    CHECK(same_bits(y.to_host(), model::spmv(host, x)));
    bytes = static_cast<double>(overhead_bytes(group, matrix));
  });
  return bytes / static_cast<double>(host.nnz());
}

/// Rows of these lengths that all start in the first column, and end in the last of 64.
host_csr<double> block_of(const std::vector<std::size_t>& lengths) {
  host_csr<double> block{.rows = lengths.size(), .cols = 64, .offsets = offsets_of(lengths)};
  for (const std::size_t length : lengths) {
    for (std::size_t k = 1; k <= length; ++k) {
      block.colinds.push_back(static_cast<std::int32_t>(k == length ? 63 : k - 1));
    }
  }
  block.values = random_values<double>(block.colinds.size(), 2);
  return block;
}

/// Moves each copy to the left, until its first column is the last of the copy before it.
host_csr<double> overlapped(host_csr<double> copies) {
  for (std::int32_t& column : copies.colinds) {
    column -= column / 64;
  }
  return copies;
}

TEST_CASE("copies down the diagonal share no pattern", "[PLAN-7]") {
  // No two rows of a block are alike, so a tile that shares nothing needs 2 bytes an entry.
  for (const std::vector<std::size_t>& lengths :
       {std::vector<std::size_t>{3}, {27}, {27, 0, 30}, {0, 25, 41, 29, 0}, {63, 61, 59}}) {
    CAPTURE(lengths);
    const host_csr<double> copies = tile_diagonal(block_of(lengths), 4000);
    CHECK(index_bytes_an_entry(copies) > 2);
    CHECK(index_bytes_an_entry(overlapped(copies)) < 2);
  }
}

TEST_CASE("the rows of one copy still share a pattern", "[PLAN-7]") {
  const host_csr<double> block = block_of(std::vector<std::size_t>(12, 27));
  // Each copy stores 4 bytes for each of its rows, and for each entry of one of them.
  const double bytes = index_bytes_an_entry(tile_diagonal(block, 1000));
  CHECK(bytes > 4.0 * (12 + 27) / (12 * 27));
  CHECK(bytes < 1);
}

}  // namespace
}  // namespace sharded::test
