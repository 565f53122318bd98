#include <sharded/algorithm/fill.hpp>
#include <sharded/sparse/spmv.hpp>

#include "spec/model/spmv.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/matrices.hpp"

namespace sharded::test {
namespace {

template <sparse_value T, class Offset>
void import_matches_constructor(const place_group& group) {
  const host_csr<T> host = draw_matrix<T>();
  const std::vector<Offset> offsets(host.offsets.begin(), host.offsets.end());
  const csr_options options = draw_csr_options(group, host.rows);
  const sharded_csr expected(group, host, options);
  const stream mine = group.make_stream(draw(0, group.size() - 1));
  csr_on_device source(group, mine, host, offsets);
  const sharded_csr matrix = source.import(group, mine, options);
  fill(group, source.offsets, -1, blocking::no);
  fill(group, source.colinds, -1, blocking::no);
  fill(group, source.values, 0, blocking::no);
  PROPERTY_ASSERT(matrix.to_host() == host);
  PROPERTY_ASSERT(matrix.boundaries() == expected.boundaries());
  PROPERTY_ASSERT(matrix.is_contiguous() == expected.is_contiguous());
  PROPERTY_ASSERT(matrix.shard(0).stream == expected.shard(0).stream);
}

TEST_CASE("a matrix from the device equals one from the host", "[CSR-9]") {
  check_on_groups(import_matches_constructor<double, std::int32_t>, 40);
  check_on_groups(import_matches_constructor<float, std::int64_t>, 40);
}

TEST_CASE("a bad matrix on the device is refused", "[CSR-10]") {
  with_group(2, [](const place_group& group) {
    const stream mine = group.make_stream(1);
    const auto import = [&](const host_csr<double>& host) {
      return csr_on_device(group, mine, host, host.offsets).import(group, mine).nnz();
    };
    const std::size_t before = bytes_in_use(group);
    check_refused({"offsets[2]"}, [&] { import({3, 3, {0, 2, 1, 3}, {0, 1, 2}, {1, 2, 3}}); });
    check_refused({"last offset is 4"},
                  [&] { import({3, 3, {0, 1, 2, 4}, {0, 1, 2}, {1, 2, 3}}); });
    check_refused({"colinds[2]", "row 2"},
                  [&] { import({3, 3, {0, 1, 2, 3}, {0, 1, 3}, {1, 2, 3}}); });
    const std::int32_t* const null = nullptr;
    const auto from_nothing = [&](std::size_t rows) {
      static_cast<void>(
          sharded_csr<double>::from_device(group, rows, 1, 0, null, null, nullptr, mine));
    };
    check_refused({"offsets is a null"}, [&] { from_nothing(1); });
    check_throws(error_code::too_large, {"more places"}, [&] { from_nothing(~std::size_t{0}); });
    CHECK(import({3, 3, {0, 1, 2, 3}, {0, 1, 2}, {1, 2, 3}}) == 3);
    CHECK(bytes_in_use(group) == before);
  });
}

TEST_CASE("a matrix's fork and join cover all its arrays", "[CSR-11]") {
  check_on_groups(
      [](const place_group& group) {
        host_csr<double> host = matrix_with_rows<double>({3, 5, 2, 9, 4}, 6, draw_seed());
        sharded_csr matrix(group, host, draw_csr_options(group, host.rows));
        const std::vector<double> x = random_values<double>(host.cols, draw_seed());
        const sharded_array<double> input = upload(group, x);
        sharded_array<double> first = matrix.make_row_partitioned();
        sharded_array<double> second = matrix.make_row_partitioned();
        const stream mine = group.make_stream(0);
        std::vector<sharded_array<int>> indices;
        std::vector<sharded_array<double>> values;
        for (std::size_t i = 0; i < matrix.shard_count(); ++i) {
          const csr_shard<double> shard = matrix.shard(i);
          indices.push_back(
              sharded_array<int>::adopt(group, {{shard.colinds, shard.nnz, 0, mine}}));
          indices.push_back(
              sharded_array<int>::adopt(group, {{std::bit_cast<int*>(shard.offsets), 1, 0, mine}}));
          values.push_back(
              sharded_array<double>::adopt(group, {{shard.values, shard.nnz, 0, mine}}));
        }
        spmv(group, matrix, input, first);
        matrix.join_into(mine);
        for (sharded_array<int>& each : indices) {
          fill(group, each, 0, blocking::no);
        }
        for (sharded_array<double>& each : values) {
          fill(group, each, 2, blocking::no);
        }
        matrix.fork_from(mine);
        matrix.drop_plans();
        spmv(group, matrix, input, second);
        PROPERTY_ASSERT(same_bits(first.to_host(), model::spmv(host, x)));
        host.colinds.assign(host.nnz(), 0);
        host.values.assign(host.nnz(), 2);
        PROPERTY_ASSERT(same_bits(second.to_host(), model::spmv(host, x)));
      },
      20);
}

}  // namespace
}  // namespace sharded::test
