#include "tests/support/product_checks.hpp"

#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/sparse/spmv.hpp>
#include <sharded/sparse/transpose.hpp>

#include "spec/model/elementwise.hpp"
#include "spec/model/rows.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/matrices.hpp"

#include <cmath>
#include <optional>

namespace sharded::test {
namespace {

using reals = std::vector<double>;

/// Rows of every kind, the first ten of them empty. Its values are small integers, so the order of
/// sums is no matter.
host_csr<double> mixed_matrix() {
  std::vector<std::size_t> lengths(10, 0);
  for (std::size_t row = 0; row < 400; ++row) {
    lengths.push_back(row % 97 == 5 ? 2500 : row % 41);
  }
  host_csr<double> matrix = matrix_with_rows<double>(lengths, 3000, 1, columns::ascending);
  for (double& value : matrix.values) {
    value = std::round(8 * value);
  }
  return matrix;
}

void multiply(const place_group& group, const sharded_csr<double>& matrix, dense_input<double> x,
              dense_output<double> y, std::size_t width, coefficient<double> alpha,
              coefficient<double> beta, sparse_engine engine) {
  if (width == 1) {
    spmv(group, matrix, x, y, alpha, beta, engine);
  } else {
    spmm(group, matrix, x, y, width, alpha, beta, engine);
  }
}

}  // namespace

void check_product_edges(const place_group& group, sparse_engine engine, std::size_t width) {
  const host_csr<double> no_columns{.rows = 3, .offsets = {0, 0, 0, 0}};
  const host_csr<double> no_entries{.rows = 3, .cols = 2, .offsets = {0, 0, 0, 0}};
  for (const host_csr<double>& host :
       {mixed_matrix(), no_columns, no_entries, host_csr<double>()}) {
    const csr_options empty_rows_apart{
        .boundaries = std::vector(group.size() - 1, std::min<std::size_t>(host.rows, 7))};
    const sharded_csr matrix(group, host, empty_rows_apart);
    const reals x = model::sequence(host.cols * width, 1.0, 1.0);
    const reals old = model::sequence(host.rows * width, 5.0, 2.0);
    const sharded_array<double> input = upload(group, x, backing::contiguous);
    sharded_array<double> y = matrix.make_row_partitioned(width);

    y.copy_from_host(old);
    multiply(group, matrix, input, y, width, 2, 3, engine);
    CHECK(y.to_host() == model::spmm(host, x, width, old, width, width, 2.0, 3.0));
    const device_scalar<double> zero(group, 0);
    for (const coefficient<double> beta : {coefficient(0.0), coefficient(zero)}) {
      fill(group, y, std::nan(""));
      multiply(group, matrix, input, y, width, 1, beta, engine);
      CHECK(y.to_host() == model::spmm(host, x, width));
    }
  }
}

void check_product_edits(const place_group& group, sparse_engine engine, std::size_t width) {
  host_csr<double> host = mixed_matrix();
  sharded_csr matrix(group, host, {.backing = backing::contiguous});
  const reals x = model::sequence(host.cols * width, 1.0, 1.0);
  const sharded_array<double> input = upload(group, x, backing::contiguous);
  sharded_array<double> y = matrix.make_row_partitioned(width);
  const stream mine = group.make_stream(0);
  auto values =
      sharded_array<double>::adopt(group, {{matrix.contiguous_values(), host.nnz(), 0, mine}});
  auto colinds =
      sharded_array<int>::adopt(group, {{matrix.contiguous_colinds(), host.nnz(), 0, mine}});
  multiply(group, matrix, input, y, width, 1, 0, engine);

  const std::size_t allocations = allocation_count(group);
  matrix.join_into(mine);
  axpby(group, 2, values, 0, values, blocking::no);
  matrix.fork_from(mine);
  multiply(group, matrix, input, y, width, 0.5, 0, engine);
  CHECK(y.to_host() == model::spmm(host, x, width));
  CHECK(allocation_count(group) == allocations);

  for (std::int32_t& col : host.colinds) {
    col = static_cast<std::int32_t>(host.cols) - 1 - col;
  }
  colinds.copy_from_host(host.colinds);
  matrix.drop_plans();
  multiply(group, matrix, input, y, width, 0.5, 0, engine);
  CHECK(y.to_host() == model::spmm(host, x, width));
}

void check_odd_starts(const place_group& group, sparse_engine engine, std::size_t width) {
  const host_csr<double> host = mixed_matrix();
  const auto odd_row = static_cast<std::size_t>(
      std::ranges::find_if(host.offsets, [](std::int64_t k) { return k % 2 == 1; }) -
      host.offsets.begin());
  const sharded_csr matrix(
      group, host,
      {.boundaries = std::vector(group.size() - 1, odd_row), .backing = backing::contiguous});
  const reals x = model::sequence(host.cols * width + 1, 1.0, 1.0);
  const reals old = model::sequence(host.rows * width + 1, 5.0, 2.0);
  const sharded_array<double> input = upload(group, x, backing::contiguous);
  const sharded_array<double> y = upload(group, old, backing::contiguous);
  multiply(group, matrix, input.slice(1, x.size()), y.slice(1, old.size()), width, 2, 3, engine);
  reals expected = model::spmm(host, reals(x.begin() + 1, x.end()), width,
                               reals(old.begin() + 1, old.end()), width, width, 2.0, 3.0);
  expected.insert(expected.begin(), old.front());
  CHECK(y.to_host() == expected);
}

void check_product_in_flight(const place_group& group, sparse_engine engine, std::size_t width) {
  const host_csr<double> host = mixed_matrix();
  const reals x = model::sequence(host.cols * width, 1.0, 1.0);
  for (const backing kind : {backing::separate, backing::contiguous}) {
    std::optional matrix = sharded_csr(group, host, {.backing = kind, .color = 1});
    sharded_array<double> input = upload(group, x, kind);
    sharded_array<double> y = matrix->make_row_partitioned(width);
    multiply(group, *matrix, input, y, width, 1, 0, engine);
    fill(group, input, 0, blocking::no);
    matrix.reset();
    fill(group, sharded_array<double>::allocate(group, host.nnz()), 0, blocking::no);
    CHECK(y.to_host() == model::spmm(host, x, width));
  }
}

void check_prepared_products(const place_group& group, sparse_engine engine) {
  struct job {
    const sharded_csr<double>* matrix;
    std::size_t width;
    sharded_array<double> x;
    sharded_array<double> y;
    reals expected;
  };
  const sharded_csr matrix(group, mixed_matrix());
  const sharded_csr transposed = transpose(group, matrix);
  const device_scalar<double> two(group, 2);
  std::vector<job> jobs;
  for (const sharded_csr<double>* each : {&matrix, &transposed}) {
    for (const std::size_t width : {1U, 3U, 8U}) {
      const reals x = model::sequence(each->cols() * width, 1.0, 1.0);
      const reals old = model::sequence(each->rows() * width, 5.0, 2.0);
      job next{each, width, upload(group, x), upload(group, old),
               model::spmm(each->to_host(), x, width, old, width, width, 4.0, 1.0)};
      if (width == 1) {
        prepare(group, *each, next.x, next.y, 2.0, 1.0, engine);
      } else {
        prepare_spmm(group, *each, next.x, next.y, width, 2.0, 1.0, engine);
      }
      CHECK((next.x.to_host() == x && next.y.to_host() == old));
      jobs.push_back(std::move(next));
    }
  }
  const std::size_t allocations = allocation_count(group);
  for (const coefficient<double> alpha : {coefficient(2.0), coefficient(two)}) {
    for (job& next : jobs) {
      multiply(group, *next.matrix, next.x, next.y, next.width, alpha, 1, engine);
    }
  }
  CHECK(allocation_count(group) == allocations);
  for (const job& done : jobs) {
    CHECK(done.y.to_host() == done.expected);
  }
}

void check_plan_placement(const place_group& group, sparse_engine engine, std::size_t width) {
  const host_csr<double> host = mixed_matrix();
  const sharded_array<double> x = upload(group, reals(host.cols * width, 1));
  for (const std::size_t owner : {0U, 1U}) {
    CAPTURE(owner, width);
    const sharded_csr matrix(group, host, {.boundaries = {owner == 0 ? host.rows : 0}});
    sharded_array<double> y = matrix.make_row_partitioned(width);
    group.sync();
    const memory_usage own = group.memory_usage(owner);
    const memory_usage other = group.memory_usage(1 - owner);
    prepare_spmm(group, matrix, x, y, width, 1, 0, engine);
    CHECK(group.memory_usage(owner).bytes >= own.bytes + (x.size() * sizeof(double)));
    CHECK(group.memory_usage(1 - owner).allocations == other.allocations);
  }
}

void check_scaling_restores_bits(const place_group& group, sparse_engine engine,
                                 std::size_t width) {
  std::vector<std::size_t> lengths(500);
  std::ranges::generate(lengths, [row = std::size_t{0}]() mutable { return ++row % 13; });
  const host_csr<double> host = matrix_with_rows<double>(lengths, 700, 3, columns::ascending);
  const stream mine = group.make_stream(0);
  const csr_on_device source(group, mine, host, host.offsets);
  sharded_csr matrix = source.import(group, mine, {.backing = backing::contiguous});
  const sharded_array<double> x =
      upload(group, random_values<double>(host.cols * width, 4), backing::contiguous);
  sharded_array<double> y = matrix.make_row_partitioned(width, backing::contiguous);
  auto values =
      sharded_array<double>::adopt(group, {{matrix.contiguous_values(), host.nnz(), 0, mine}});
  const auto product_after_scaling = [&](double factor) {
    matrix.join_into(mine);
    axpby(group, factor, values, 0, values, blocking::no);
    matrix.fork_from(mine);
    multiply(group, matrix, x, y, width, 1, 0, engine);
    return y.to_host();
  };
  const reals first = product_after_scaling(1);
  const std::size_t allocations = allocation_count(group);
  CHECK(same_bits(product_after_scaling(1), first));
  CHECK(product_after_scaling(2) != first);
  CHECK(same_bits(product_after_scaling(0.5), first));
  CHECK(allocation_count(group) == allocations);
}

void check_product_refusals(const place_group& group, sparse_engine engine) {
  host_csr<double> host = matrix_with_rows<double>({2, 2, 2}, 3, 1, columns::ascending);
  host.values = model::sequence(host.nnz(), 1.0, 1.0);
  const sharded_csr matrix(group, host);
  const reals old = model::sequence(15, 1.0, 1.0);
  const sharded_array<double> both = upload(group, old, backing::contiguous);
  const auto part = [&both](std::size_t first, std::size_t count) {
    return both.slice(first, first + count);
  };
  const auto product = [&](dense_input<double> B, dense_output<double> C, std::size_t width) {
    spmm(group, matrix, B, C, width, 1, 0, engine);
  };
  check_refused({"B has 5", "3 columns", "have 6"}, [&] { product(part(0, 5), part(6, 6), 2); });
  check_refused({"C has 7", "3 rows"}, [&] { product(part(0, 6), part(6, 7), 2); });
  check_refused({"C has 7", "8 to 9"}, [&] { product(part(0, 6), {part(6, 7), 3}, 2); });
  check_refused({"leading dimension of 1"}, [&] { product({part(0, 6), 1}, part(6, 6), 2); });
  check_refused({"B and C overlap"}, [&] { product(part(0, 6), part(5, 6), 2); });
  check_refused({"B and C overlap"}, [&] { product({part(0, 12), 5}, {part(1, 12), 5}, 2); });
  check_refused({"B and C overlap"}, [&] { product({part(1, 12), 5}, {part(0, 12), 5}, 2); });
  check_refused({"x and y overlap"},
                [&] { spmv(group, matrix, part(0, 3), part(2, 3), 1, 0, engine); });
  check_refused({"y has 2"}, [&] { spmv(group, matrix, part(0, 3), part(3, 2), 1, 0, engine); });
  check_throws(error_code::too_large, {"overflowed"},
               [&] { product(part(0, 6), part(6, 6), ~std::size_t{0}); });
  product(part(0, 0), part(0, 0), 0);
  CHECK(both.to_host() == old);

  // Columns 0 and 1 of a block of five go into its columns 3 and 4.
  product({part(0, 12), 5}, {part(3, 12), 5}, 2);
  const reals expected =
      model::spmm(host, old, 5, reals(old.begin() + 3, old.end()), 5, 2, 1.0, 0.0);
  CHECK(part(3, 12).to_host() == expected);
}

}  // namespace sharded::test
