#include "spec/model/rows.hpp"

#include <sharded/io/generators.hpp>
#include <sharded/sparse/rows.hpp>
#include <sharded/sparse/spmv.hpp>
#include <sharded/sparse/transpose.hpp>

#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/matrices.hpp"

#include <array>
#include <cmath>
#include <limits>

namespace sharded::test {
namespace {

template <sparse_value T>
void transpose_follows_original(const place_group& group) {
  const host_csr<T> host = draw_matrix<T>();
  sharded_csr matrix(group, host, draw_csr_options(group, host.rows));
  const csr_options options = draw_csr_options(group, host.cols);
  sharded_csr transposed = transpose(group, matrix, options);
  const sharded_csr expected(group, model::transpose(host), options);
  PROPERTY_ASSERT(transposed.to_host() == expected.to_host());
  PROPERTY_ASSERT(transposed.boundaries() == expected.boundaries());
  PROPERTY_ASSERT(transposed.is_contiguous() == expected.is_contiguous());

  if (draw(0, 1) == 1) {
    matrix.repartition(group, draw_cuts(host.rows, group.size()));
    transposed.repartition(group, draw_cuts(host.cols, group.size()));
  }
  const std::vector<T> by_row = random_values<T>(host.rows, draw_seed());
  const std::vector<T> by_column = random_values<T>(host.cols, draw_seed());
  const sharded_array<T> x = draw_array(group, by_row);
  sharded_array<T> y = transposed.make_row_partitioned();
  spmv(group, transposed, x, y);
  scale_rows(group, matrix, x, blocking::no);
  scale_columns(group, matrix, draw_array(group, by_column), blocking::no);
  const std::size_t allocations = allocation_count(group);
  refresh_transpose(group, matrix, transposed, blocking::no);
  spmv(group, transposed, x, y);
  PROPERTY_ASSERT(allocation_count(group) == allocations);
  const host_csr<T> scaled = model::scaled(host, by_row, by_column);
  PROPERTY_ASSERT(matrix.to_host() == scaled);
  PROPERTY_ASSERT(same_bits(y.to_host(), model::spmv(model::transpose(scaled), by_row)));
}

TEST_CASE("a stored transpose follows a scaled original", "[ROWS-1][ROWS-2][ROWS-6]") {
  check_on_groups(transpose_follows_original<double>, 50);
  check_on_groups(transpose_follows_original<float>, 15);
  // More shards than one launch of the refresh reads.
  with_group(9, [](const place_group& group) {
    const host_csr<double> host = generate_matrix<double>("gen:rmat:10");
    CHECK(transpose(group, sharded_csr(group, host)).to_host() == model::transpose(host));
  });
}

TEST_CASE("only its own transpose is refreshed", "[ROWS-3]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> host = generate_matrix<double>("gen:poisson5:3");
    sharded_csr matrix(group, host);
    sharded_csr twin(group, host);
    sharded_csr transposed = transpose(group, matrix);
    check_refused({"not made from"}, [&] { refresh_transpose(group, matrix, twin); });
    check_refused({"not made from"}, [&] { refresh_transpose(group, twin, transposed); });
    CHECK_NOTHROW(refresh_transpose(group, matrix, transposed));
    transposed.drop_plans();
    check_refused({"drop_plans"}, [&] { refresh_transpose(group, matrix, transposed); });
    transposed = transpose(group, matrix);
    matrix.drop_plans();
    check_refused({"drop_plans"}, [&] { refresh_transpose(group, matrix, transposed); });
  });
}

template <sparse_value T>
void row_summaries_match_model(const place_group& group) {
  const columns order = std::array{columns::any, columns::distinct, columns::ascending}[draw(0, 2)];
  host_csr<T> host = matrix_with_rows<T>(draw_row_lengths(), draw(0, draw(0, 1) == 0 ? 40 : 2000),
                                         draw_seed(), order);
  using limits = std::numeric_limits<T>;
  const int exponent = std::array{0,
                                  0,
                                  limits::min_exponent,
                                  limits::min_exponent / 2,
                                  limits::max_exponent / 2,
                                  limits::max_exponent - 16}[draw(0, 5)];
  for (T& value : host.values) {
    value = std::ldexp(value, exponent);
  }
  const sharded_csr matrix(group, host, draw_csr_options(group, host.rows));
  sharded_array<T> out =
      draw(0, 1) == 0 ? matrix.make_row_partitioned() : draw_array<T>(group, host.rows);
  diagonal(group, matrix, out, blocking::no);
  PROPERTY_ASSERT(same_bits(out.to_host(), model::diagonal(host)));
  row_norms(group, matrix, out, norm_kind::one, blocking::no);
  PROPERTY_ASSERT(same_bits(out.to_host(), model::one_norms(host)));
  row_norms(group, matrix, out);
  PROPERTY_ASSERT(same_bits(out.to_host(), model::two_norms(host)));
  row_norms(group, matrix, out, norm_kind::infinity);
  PROPERTY_ASSERT(same_bits(out.to_host(), model::infinity_norms(host)));
}

TEST_CASE("diagonals and row norms have the model's bits", "[ROWS-4][ROWS-5]") {
  check_on_groups(row_summaries_match_model<double>, 50);
  check_on_groups(row_summaries_match_model<float>, 30);
  with_group(2, [](const place_group& group) {
    const sharded_csr matrix(
        group, host_csr<double>{2, 3, {0, 3, 5}, {0, 1, 2, 1, 1}, {1, std::nan(""), 2, -3, -4}});
    sharded_array<double> out = matrix.make_row_partitioned();
    for (const norm_kind kind : {norm_kind::one, norm_kind::two, norm_kind::infinity}) {
      row_norms(group, matrix, out, kind);
      CHECK(std::isnan(out.to_host()[0]));
      CHECK(out.to_host()[1] == 7);
    }
    diagonal(group, matrix, out);
    CHECK(out.to_host() == std::vector<double>{1, -7});
  });
}

std::vector<double> norms_of(const place_group& group, const sharded_csr<double>& matrix,
                             norm_kind kind = norm_kind::two) {
  sharded_array<double> out = matrix.make_row_partitioned();
  row_norms(group, matrix, out, kind);
  return out.to_host();
}

TEST_CASE("row norms are right over the whole range", "[ROWS-5]") {
  with_group(2, [](const place_group& group) {
    for (const double unit : {0x1p-1074, 0x1p-700, 1.0, 0x1p1021}) {
      const sharded_csr matrix(group,
                               host_csr<double>{1, 2, {0, 2}, {0, 1}, {3 * unit, -4 * unit}});
      CHECK(norms_of(group, matrix) == std::vector{5 * unit});
      CHECK(norms_of(group, matrix, norm_kind::one) == std::vector{7 * unit});
      CHECK(norms_of(group, matrix, norm_kind::infinity) == std::vector{4 * unit});
    }
  });
}

TEST_CASE("row norms add up repeats, however the matrix came by them", "[ROWS-5][ROWS-8]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> host{2, 2, {0, 2, 5}, {0, 0, 1, 0, 1}, {3, -3, 1, 4, 2}};
    const std::vector<double> expected{0, 5};
    sharded_csr matrix(group, host);
    CHECK(norms_of(group, matrix) == expected);
    CHECK(norms_of(group, transpose(group, matrix)) == std::vector<double>{4, 3});
    matrix.repartition(group, {2});
    CHECK(norms_of(group, matrix) == expected);
    const csr_on_device<double, std::int64_t> plain(group, group.stream(0), host, host.offsets);
    CHECK(norms_of(group, plain.import(group, group.stream(0))) == expected);

    sharded_csr edited(group, host_csr<double>{2, 2, {0, 2, 4}, {0, 1, 0, 1}, {3, 4, 3, -4}});
    sharded_array<std::int32_t>::adopt(group,
                                       {{.data = edited.shard(1).colinds, .size = 1, .place = 1}})
        .copy_from_host(std::vector{1});
    edited.drop_plans();
    CHECK(norms_of(group, edited) == std::vector<double>{5, 1});
    prepare(group, edited, upload(group, expected), edited.make_row_partitioned());
    CHECK(norms_of(group, edited) == std::vector<double>{5, 1});
  });
}

TEST_CASE("row norms with repeats are captured, and allocate once", "[ROWS-8]") {
  for (const captured_by who : {captured_by::library, captured_by::caller}) {
    const place_group group = make_group(2);
    const host_csr<double> host = matrix_with_rows<double>({50, 0, 3, 70}, 20, 1);
    const sharded_csr matrix(group, host, {.color = 1});
    sharded_array<double> out = matrix.make_row_partitioned();
    recorded(group, who, [&] {
      row_norms(group, matrix, out, norm_kind::two, blocking::no);
    }).launch();
    CHECK(same_bits(out.to_host(), model::two_norms(host)));
    row_norms(group, matrix, out);
    const std::size_t allocations = allocation_count(group);
    row_norms(group, matrix, out, norm_kind::one);
    CHECK(allocation_count(group) == allocations);
    CHECK(same_bits(out.to_host(), model::one_norms(host)));
  }
}

TEST_CASE("row norms add up the repeats of a row of millions", "[ROWS-8]") {
  with_group(1, [](const place_group& group) {
    // Each of its columns has a 3 and, far away, a -2. The short rows take steps of their own.
    constexpr std::int32_t cols = (1 << 21) + 1;
    host_csr<double> host{3, cols, {0, 2, 2 + (2 * cols), 4 + (2 * cols)}, {7, 7}, {1, 1}};
    for (std::int32_t k = 0; k < 2 * cols; ++k) {
      host.colinds.push_back(cols - 1 - (k % cols));
      host.values.push_back(k < cols ? 3 : -2);
    }
    host.colinds.insert(host.colinds.end(), {7, 7});
    host.values.insert(host.values.end(), {5, -1});
    CHECK(norms_of(group, sharded_csr(group, host), norm_kind::one) ==
          std::vector<double>{2, cols, 4});
  });
}

TEST_CASE("wrong vectors for the rows and columns are refused", "[ROWS-7]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> host = matrix_with_rows<double>({3, 3}, 3, 1);
    sharded_csr matrix(group, host);
    sharded_array<double> two = upload(group, std::vector<double>(2, 1));
    sharded_array<double> three = upload(group, std::vector<double>(3, 1));
    double* const values = matrix.shard(0).values;
    check_refused({"out has 3", "2 rows"}, [&] { diagonal(group, matrix, three); });
    check_refused({"values"}, [&] { row_norms(group, matrix, values); });
    check_refused({"factors has 3", "2 rows"}, [&] { scale_rows(group, matrix, three); });
    check_refused({"factors has 2", "3 columns"}, [&] { scale_columns(group, matrix, two); });
    check_refused({"values"}, [&] { scale_columns(group, matrix, values); });
    scale_rows(group, matrix, two);
    scale_columns(group, matrix, replicated_array(group, three));
    CHECK(matrix.to_host() == host);
  });
}

TEST_CASE("scale_columns checks the indices once after drop_plans", "[ROWS-7]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> host{2, 3, {0, 2, 4}, {0, 1, 1, 2}, {1, 2, 3, 4}};
    sharded_csr matrix(group, host);
    const auto twos = upload(group, std::vector<double>(3, 2), backing::contiguous);
    const auto scale = [&] { scale_columns(group, matrix, twos, blocking::no); };
    const auto can_capture = [&] {
      return !is_refused([&] { static_cast<void>(capture(group, scale)); }, "drop_plans");
    };
    const auto set_last_column = [&](std::int32_t column) {
      matrix.sync();
      sharded_array<std::int32_t>::adopt(
          group, {{.data = matrix.shard(1).colinds + 1, .size = 1, .place = 1}})
          .copy_from_host(std::vector{column});
      matrix.drop_plans();
    };
    CHECK(can_capture());
    for (const std::int32_t outside : {3, -1}) {
      set_last_column(outside);
      check_refused({"colinds[3]", "row 1"}, scale);
      check_refused({"colinds[3]", "row 1"}, scale);
    }
    matrix.repartition(group, {2});
    check_refused({"colinds[3]", "row 1"}, scale);
    matrix.repartition(group, {1});
    CHECK(matrix.to_host().values == host.values);

    set_last_column(0);
    CHECK_FALSE(can_capture());
    scale();
    CHECK(matrix.to_host().values == std::vector<double>{2, 4, 6, 8});
    matrix.repartition(group, {0});
    CHECK(can_capture());
    matrix.drop_plans();
    prepare(group, matrix, twos, matrix.make_row_partitioned());
    CHECK(can_capture());
  });
}

}  // namespace
}  // namespace sharded::test
