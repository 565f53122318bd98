#include "spec/model/algebra.hpp"

#include <sharded/algorithm/fill.hpp>
#include <sharded/places/graph.hpp>
#include <sharded/sparse.hpp>

#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/matrices.hpp"

#include <numeric>
#include <tuple>

namespace sharded::test::algebra {
namespace {

template <sparse_value T>
bool holds(const sharded_csr<T>& found, const host_csr<T>& expected) {
  const host_csr<T> host = found.to_host();
  return host == expected && same_bits(host.values, expected.values);
}

/// Mostly short rows, and now and then one that no team's hash table holds.
template <sparse_value T>
host_csr<T> draw_operand(std::size_t rows, std::size_t cols) {
  std::mt19937_64 random(draw_seed());
  const std::size_t usual = draw(0, 40);
  std::vector<std::size_t> lengths(rows);
  for (std::size_t& length : lengths) {
    length = std::min(cols, random() % 50 == 0 ? random() % 900 : random() % (usual + 1));
  }
  return matrix_with_rows<T>(lengths, cols, draw_seed(),
                             draw(0, 2) == 0 ? columns::any : columns::ascending);
}

template <sparse_value T>
sharded_csr<T> place_anyhow(const place_group& group, const host_csr<T>& host) {
  return {group, host, draw_csr_options(group, host.rows)};
}

template <sparse_value T, class Index>
void check_assembly(const place_group& group) {
  const host_csr<T> source = draw_operand<T>(draw(0, 60), draw(0, 60));
  const std::vector<std::int32_t> rows = model::row_indices(source);
  std::vector<std::size_t> order(source.nnz());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937_64(draw_seed()));
  std::vector<Index> i;
  std::vector<Index> j;
  for (const std::size_t k : order) {
    const std::size_t copies = 1 + (k % 4);
    i.insert(i.end(), copies, rows[k]);
    j.insert(j.end(), copies, source.colinds[k]);
  }
  const auto expected = [&](const std::vector<T>& values) {
    return model::from_triplets<host_csr<T>>(source.rows, source.cols, i, j, values);
  };
  std::vector<T> values = random_values<T>(i.size(), draw_seed());
  const csr_options options = draw_csr_options(group, source.rows);
  sharded_csr<T> A =
      draw(0, 1) == 0
          ? sharded_csr<T>::from_triplets(group, source.rows, source.cols, i, j, values, options)
          : sharded_csr<T>::from_triplets(group, source.rows, source.cols, draw_array(group, i),
                                          draw_array(group, j), draw_array(group, values), options);
  PROPERTY_ASSERT(A.boundaries() == sharded_csr<T>(group, expected(values), options).boundaries());
  if (draw(0, 2) == 0) {
    A.repartition(group, draw_cuts(source.rows, group.size()));
  } else if (draw(0, 1) == 0) {
    A.drop_plans();
  }
  PROPERTY_ASSERT(holds(A, expected(values)));

  values = random_values<T>(i.size(), draw_seed());
  A.set_values(values);
  PROPERTY_ASSERT(holds(A, expected(values)));
  values = random_values<T>(i.size(), draw_seed());
  A.set_values(draw_array(group, values), blocking::no);
  PROPERTY_ASSERT(holds(A, expected(values)));
}

TEST_CASE("triplets are sorted, and repeats added in order", "[ASM-1][ASM-2]") {
  check_on_groups(check_assembly<double, std::int32_t>, 40);
  check_on_groups(check_assembly<float, std::int64_t>, 20);
}

TEST_CASE("a time loop sets values in a graph", "[ASM-2][ASM-5]") {
  with_group(2, [](const place_group& group) {
    const std::vector<int> i{1, 0, 1, 1};
    const std::vector<int> j{1, 0, 0, 1};
    auto A = sharded_csr<double>::from_triplets(group, 2, 2, i, j, std::vector<double>(4));
    sharded_array<double> values = upload<double>(group, {1, 2, 3, 4});
    sharded_array<double> x = A.make_vector();
    sharded_array<double> y = A.make_vector();
    CHECK(x.to_host() == std::vector<double>{0, 0});
    fill(group, x, 1);
    prepare(group, A, x, y);
    const std::size_t allocations = allocation_count(group);
    const graph step = capture(group, [&] {
      A.set_values(values, blocking::no);
      spmv(group, A, x, y);
      spmv(group, A, y, x);
    });
    step.launch();
    CHECK(x.to_host() == std::vector<double>{4, 46});
    A.set_values(std::vector<double>{5, 6, 7, 8});
    CHECK(A.to_host().values == std::vector<double>{6, 7, 13});
    fill(group, values, 1);
    step.launch();
    CHECK(y.to_host() == std::vector<double>{4, 96});
    CHECK(allocation_count(group) == allocations);
  });
}

TEST_CASE("sum_duplicates sorts rows and merges repeats", "[ASM-3]") {
  check_on_groups(
      [](const place_group& group) {
        host_csr<double> host = draw_matrix<double>();
        sharded_csr<double> plain = place_anyhow(group, host);
        sharded_csr<double> merged =
            sum_duplicates(group, plain, draw_csr_options(group, host.rows));
        PROPERTY_ASSERT(holds(merged, model::sum_duplicates(host)));
        PROPERTY_ASSERT(merged.has_canonical_format());
        for (int look = 0; look < 2; ++look, plain.drop_plans()) {
          PROPERTY_ASSERT(plain.has_canonical_format() ==
                          (model::sum_duplicates(host).colinds == host.colinds));
        }
        host.values = random_values<double>(host.nnz(), draw_seed());
        for (sharded_csr<double>* matrix : {&plain, &merged}) {
          matrix->set_values(draw_array(group, host.values));
        }
        PROPERTY_ASSERT(holds(plain, host) && holds(merged, model::sum_duplicates(host)));
      },
      25);
}

TEST_CASE("bad triplets are refused", "[ASM-4][ASM-5]") {
  with_group(2, [](const place_group& group) {
    const std::vector<double> values{1, 2, 3};
    using indices = std::vector<std::int64_t>;
    const auto assemble = [&](const indices& i, const indices& j, std::size_t cols = 5) {
      return sharded_csr<double>::from_triplets(group, 4, cols, i, j, values);
    };
    check_refused({"2 row indices", "3 values"}, [&] { assemble({0, 1}, {0, 1, 2}); });
    check_refused({"triplet 1", "row 4", "4 x 5"}, [&] { assemble({0, 4, 9}, {0, 1, 2}); });
    check_refused({"triplet 2", "column -1"}, [&] { assemble({0, 1, 2}, {0, 1, -1}); });
    check_refused({"column 4294967297"}, [&] { assemble({0, 1, 2}, {0, 1, (1LL << 32) + 1}); });
    check_throws(error_code::too_large, {"2147483648"},
                 [&] { assemble({0, 1, 2}, {0, 1, 2}, max_sparse_index + 1); });
    sharded_csr<double> A = assemble({0, 0, 3}, {4, 4, 2});
    check_refused({"2 values", "3 entries or triplets"},
                  [&] { A.set_values(std::vector{1.0, 2.0}); });
    check_refused({"2 values"}, [&] { A.set_values(upload<double>(group, {1, 2})); });
    check_refused({"4 x 5", "make_row_partitioned"}, [&] { std::ignore = A.make_vector(); });
    CHECK(A.to_host().values == std::vector<double>{3, 3});
  });
}

template <sparse_value T>
void check_product_or_sum(const place_group& group) {
  const bool is_sum = draw(0, 2) == 0;
  const std::size_t rows = draw(0, 70);
  const std::size_t inner = draw(0, 3) == 0 ? draw(0, 1500) : draw(0, 70);
  host_csr<T> a = draw_operand<T>(rows, inner);
  host_csr<T> b = is_sum ? draw_operand<T>(rows, inner) : draw_operand<T>(inner, draw(0, 3000));
  sharded_csr<T> A = place_anyhow(group, a);
  sharded_csr<T> B = place_anyhow(group, b);
  const csr_options options = draw_csr_options(group, rows);
  sharded_csr<T> C = is_sum ? add(group, 0.1F, A, -3, B, options) : spgemm(group, A, B, options);
  const auto expected = [&](T alpha) {
    return is_sum ? model::add<host_csr<T>, T>(alpha, a, -3, b) : model::spgemm(a, b);
  };
  if (draw(0, 1) == 0) {
    sharded_csr<T>& moved = *std::array{&A, &B, &C}.at(draw(0, 2));
    moved.repartition(group, draw_cuts(moved.rows(), group.size()));
  }
  PROPERTY_ASSERT(holds(C, expected(0.1F)));

  a.values = random_values<T>(a.nnz(), draw_seed());
  b.values = random_values<T>(b.nnz(), draw_seed());
  A.set_values(draw_array(group, a.values), blocking::no);
  B.set_values(b.values);
  if (is_sum) {
    refresh_add(group, device_scalar<T>(group, 7), A, -3, B, C, blocking::no);
  } else {
    refresh_spgemm(group, A, B, C, blocking::no);
  }
  PROPERTY_ASSERT(holds(C, expected(7)));
}

TEST_CASE("products and sums have the bits of a plain loop", "[GEMM-1][GEMM-2]") {
  check_on_groups(check_product_or_sum<double>, 50);
  check_on_groups(check_product_or_sum<float>, 15);
}

TEST_CASE("a product of a product serves every call", "[GEMM-1][GEMM-2]") {
  with_group(3, [](const place_group& group) {
    const auto a = matrix_with_rows<double>(std::vector<std::size_t>(90, 4), 90, 1);
    sharded_csr<double> A(group, a);
    sharded_csr<double> square = spgemm(group, A, A);
    sharded_csr<double> cube = spgemm(group, square, A);
    const std::vector<double> x = random_values<double>(90, 2);
    sharded_array<double> y = cube.make_vector();
    spmv(group, cube, upload(group, x), y);
    const host_csr<double> expected = model::spgemm(model::spgemm(a, a), a);
    CHECK(y.to_host() == model::spmv(expected, x));
    CHECK(holds(transpose(group, cube), model::transpose(expected)));

    const std::size_t allocations = allocation_count(group);
    const graph again = capture(group, [&] {
      refresh_spgemm(group, A, A, square, blocking::no);
      refresh_spgemm(group, square, A, cube, blocking::no);
    });
    A.set_values(std::vector<double>(a.nnz()));
    again.launch();
    CHECK(cube.to_host().values == std::vector<double>(expected.nnz()));
    CHECK(allocation_count(group) == allocations);
  });
}

/// A matrix of ones whose every row has these columns.
host_csr<double> ones_at(std::size_t rows, std::size_t cols, std::size_t count,
                         std::size_t step = 1) {
  host_csr<double> matrix{rows, cols, offsets_of(std::vector(rows, count))};
  for (std::size_t k = 0; k < rows * count; ++k) {
    matrix.colinds.push_back(static_cast<std::int32_t>(k % count * step));
  }
  matrix.values.assign(rows * count, 1);
  return matrix;
}

TEST_CASE("long rows and many terms take little memory", "[GEMM-3]") {
  with_group(2, [](const place_group& group) {
    const auto check = [&](const host_csr<double>& a, const host_csr<double>& b, std::size_t step) {
      const sharded_csr<double> C =
          spgemm(group, sharded_csr<double>(group, a), sharded_csr<double>(group, b));
      host_csr<double> expected = ones_at(a.rows, b.cols, b.nnz() / b.rows, step);
      std::ranges::fill(expected.values, static_cast<double>(a.cols));
      CHECK(C.to_host() == expected);
    };
    constexpr std::size_t million = 1'000'000;
    check(ones_at(1, 1, 1), ones_at(1, million, million), 1);
    check(ones_at(1, million / 4, million / 4), ones_at(million / 4, 1, 1), 1);
    check(ones_at(1, 2, 2), ones_at(2, max_sparse_index, 700, 3 * million), 3 * million);
  });
  // A list of its million terms would take 12 MB.
  const place_group small = place_group::simulated(
      sim::options{.domains = 1, .capacities = {std::size_t{1} << 20U}, .granularity = 64});
  const sharded_csr<double> dense(small, ones_at(100, 100, 100));
  CHECK(spgemm(small, dense, dense).to_host().values == std::vector<double>(10'000, 100));
}

TEST_CASE("products and sums that cannot be are refused", "[GEMM-4]") {
  with_group(2, [](const place_group& group) {
    sharded_csr<double> A(group, ones_at(3, 2, 2));
    sharded_csr<double> B(group, ones_at(2, 3, 3));
    check_refused({"3 x 2", "a row for each column"}, [&] { std::ignore = spgemm(group, A, A); });
    check_refused({"2 x 3", "same shape"}, [&] { std::ignore = add(group, 1, A, 1, B); });
    check_refused({"boundary 0 is row 9"},
                  [&] { std::ignore = spgemm(group, A, B, {.boundaries = {9}}); });
    check_throws(error_code::too_large, {"at least 4900000000", "more places"}, [&] {
      std::ignore = spgemm(group, sharded_csr<double>(group, ones_at(70'000, 1, 1)),
                           sharded_csr<double>(group, ones_at(1, 70'000, 70'000)));
    });

    sharded_csr<double> C = spgemm(group, A, B);
    check_refused({"not made from"}, [&] { refresh_spgemm(group, B, A, C); });
    check_refused({"by add"}, [&] { refresh_add(group, 1, A, 1, B, C); });
    check_refused({"not made from"}, [&] { refresh_spgemm(group, A, B, A); });
    B.repartition(group, {2});
    const graph empty = capture(group, [&] {
      CHECK(is_refused([&] { refresh_spgemm(group, A, B, C, blocking::no); }, "repartitioned"));
    });
    for (sharded_csr<double>* edited : {&A, &B, &C}) {
      C = spgemm(group, A, B);
      edited->drop_plans();
      check_refused({"drop_plans"}, [&] { refresh_spgemm(group, A, B, C); });
    }
  });
}

}  // namespace
}  // namespace sharded::test::algebra
