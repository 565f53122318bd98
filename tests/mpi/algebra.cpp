#include <sharded/sparse.hpp>

#include "tests/mpi/world.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"

#include <tuple>

namespace sharded::test {
namespace {

template <sparse_value T>
struct both_ways {
  sharded_csr<T> alone;
  sharded_csr<T> across;
  std::vector<std::size_t> by_row;
  std::vector<std::size_t> by_column;

  void set_values(trial& on) {
    host_csr<T> whole = alone.to_host();
    whole.values = random_values<T>(whole.nnz(), on.random());
    alone.set_values(whole.values);
    across.set_values(own_rows(whole, by_row).values);
  }
};

template <sparse_value T>
both_ways<T> draw_both(trial& on, std::size_t rows, std::vector<std::size_t> by_column) {
  const host_csr<T> whole = draw_nearly_banded<T>(on, rows, by_column.back());
  const std::vector<std::size_t> by_row = on.draw_starts(rows);
  const std::size_t own = by_column[world_rank() + 1] - by_column[world_rank()];
  return {sharded_csr<T>(on.group, whole),
          distributed_csr<T>(on.group, on.comm, own_rows(whole, by_row), {.local_cols = own}),
          by_row, std::move(by_column)};
}

/// In its entries, in how it is split, and in a product.
template <sparse_value T>
bool is_as_alone(trial& on, const sharded_csr<T>& across, const sharded_csr<T>& alone,
                 std::span<const std::size_t> by_row, std::span<const std::size_t> by_column) {
  const std::vector<T> values = random_values<T>(alone.cols(), 1);
  sharded_array<T> y = across.make_row_partitioned();
  sharded_array<T> expected = alone.make_row_partitioned();
  spmv(on.group, across, spread(on, values, by_column), y);
  spmv(on.group, alone, upload(on.group, values), expected);
  return across.nnz() == alone.nnz() &&
         to_row_block(on.group, across) == own_rows(alone.to_host(), by_row) &&
         same_bits(y.local().to_host(), own_part(expected.to_host(), by_row));
}

template <sparse_value T>
void check_algebra(trial& on) {
  const place_group& group = on.group;
  const std::size_t most = on.index % 4 == 3 ? 3 : 200;
  const auto [m, k, n] = std::tuple{on.draw(1, most), on.draw(1, most), on.draw(1, most)};
  both_ways<T> A = draw_both<T>(on, m, on.draw_starts(k));
  both_ways<T> B = draw_both<T>(on, k, on.draw_starts(n));
  both_ways<T> C = draw_both<T>(on, m, A.by_column);
  sharded_csr<T> product = spgemm(group, A.across, B.across);
  sharded_csr<T> total = add(group, 2, A.across, -0.3F, C.across);
  sharded_csr<T> transposed = transpose(group, A.across);
  const auto check_results = [&] {
    CHECK(is_as_alone(on, product, spgemm(group, A.alone, B.alone), A.by_row, B.by_column));
    CHECK(is_as_alone(on, total, add(group, 2, A.alone, -0.3F, C.alone), A.by_row, A.by_column));
    CHECK(is_as_alone(on, transposed, transpose(group, A.alone), A.by_column, A.by_row));
  };
  check_results();
  for (both_ways<T>* operand : {&A, &B, &C}) {
    operand->set_values(on);
  }
  refresh_spgemm(group, A.across, B.across, product);
  refresh_add(group, 2, A.across, -0.3F, C.across, total);
  refresh_transpose(group, A.across, transposed);
  check_results();
  CHECK(
      is_as_alone(on, spgemm(group, transposed, total),
                  spgemm(group, transpose(group, A.alone), add(group, 2, A.alone, -0.3F, C.alone)),
                  A.by_column, A.by_column));
}

TEST_CASE("products, sums and transposes of matrices have the bits of one process", "[MPI-28]") {
  run_trials(6, check_algebra<double>, transports::both);
  run_trials(2, check_algebra<float>);
}

TEST_CASE("operands that do not fit are refused on every rank", "[MPI-28]") {
  run_trials(1, [](trial& on) {
    const place_group& group = on.group;
    both_ways<double> A = draw_both<double>(on, 20, even_starts(20));
    both_ways<double> B = draw_both<double>(on, 20, even_starts(20));
    sharded_csr<double> product = spgemm(group, A.across, B.across);
    const auto refused = [](std::string_view words, const auto& call) {
      check_all_throw(0, error_code::invalid_argument, {words}, [&] { call(); });
    };
    refused("another is not", [&] { return spgemm(group, A.alone, B.across); });
    refused("another is not", [&] { refresh_spgemm(group, A.across, B.across, A.alone); });
    refused("not made from", [&] { refresh_spgemm(group, B.across, A.across, product); });
    refused("not made from", [&] { refresh_add(group, 1, A.across, 1, B.across, product); });
    const mpi_communicator other(group, world());
    const distributed_csr<double> foreign(group, other, to_row_block(group, A.across));
    refused("another mpi_communicator", [&] { return add(group, 1, A.across, 1, foreign); });
    check_all_throw(world_size() - 1, error_code::invalid_argument, {"boundaries"}, [&] {
      const std::vector<std::size_t> cuts(is_last_rank() ? group.size() : 0);
      std::ignore = transpose(group, A.across, {.boundaries = cuts});
    });
    if (is_last_rank()) {
      B.across.drop_plans();
    }
    check_all_throw(world_size() - 1, error_code::invalid_argument, {"drop_plans"},
                    [&] { refresh_spgemm(group, A.across, B.across, product); });
  });
}

template <sparse_value T, class Index>
void check_assembly(trial& on) {
  const std::size_t rows = on.draw(1, 60);
  const std::size_t cols = on.index % 2 == 0 ? rows : rows + on.draw(1, 60);
  std::vector<Index> i(on.draw(0, 2000));
  std::vector<Index> j(i.size());
  std::ranges::generate(i, [&] { return static_cast<Index>(on.draw(0, rows - 1)); });
  std::ranges::generate(j, [&] { return static_cast<Index>(on.draw(0, cols - 1) / 2); });
  std::vector<T> values = random_values<T>(i.size(), on.random());
  const std::vector<std::size_t> given = on.draw_starts(i.size());
  std::vector<std::size_t> by_row = even_starts(rows);
  distributed_csr_options options;
  if (on.index % 3 != 0) {
    by_row = on.draw_starts(rows);
    options.local_rows = by_row[world_rank() + 1] - by_row[world_rank()];
  }
  const std::vector<std::size_t> by_column = rows == cols ? by_row : even_starts(cols);
  auto alone = sharded_csr<T>::from_triplets(on.group, rows, cols, i, j, values);
  auto across =
      distributed_csr<T>::from_triplets(on.group, on.comm, rows, cols, own_part(i, given),
                                        own_part(j, given), own_part(values, given), options);
  CHECK(is_as_alone<T>(on, across, alone, by_row, by_column));
  values = random_values<T>(i.size(), on.random());
  alone.set_values(values);
  across.set_values(own_part(values, given));
  CHECK(is_as_alone<T>(on, across, alone, by_row, by_column));
  check_all_throw(world_size() - 1, error_code::invalid_argument, {"set_values", "triplets"}, [&] {
    across.set_values(std::vector<T>(own_part(i, given).size() + (is_last_rank() ? 1 : 0)));
  });
  CHECK(is_as_alone<T>(on, across, alone, by_row, by_column));
}

TEST_CASE("triplets reach the owners of their rows, and add up as in one process", "[MPI-29]") {
  run_trials(6, check_assembly<double, std::int64_t>);
  run_trials(2, check_assembly<float, std::int32_t>);
}

TEST_CASE("bad triplets on one rank are refused on all", "[MPI-29]") {
  run_trials(1, [](trial& on) {
    const auto assemble = [&](std::int64_t row, std::size_t count,
                              const distributed_csr_options& options = {}) {
      return [&on, row, count, options] {
        const std::vector<std::int64_t> i{0, is_last_rank() ? row : 0};
        std::ignore = distributed_csr<double>::from_triplets(
            on.group, on.comm, 5, 6, i, std::vector<std::int64_t>{0, 5},
            std::vector<double>(is_last_rank() ? count : 2), options);
      };
    };
    const std::size_t last = world_size() - 1;
    check_all_throw(last, error_code::invalid_argument, {"triplet 1", "row 5"}, assemble(5, 2));
    check_all_throw(last, error_code::invalid_argument, {"row -1"}, assemble(-1, 2));
    check_all_throw(last, error_code::invalid_argument, {"3 values"}, assemble(0, 3));
    check_all_throw(0, error_code::invalid_argument, {"local_rows", "5 rows"},
                    assemble(0, 2, {.local_rows = 6}));
    check_all_throw(0, error_code::invalid_argument, {"local_rows is 1"}, [&] {
      distributed_csr<double>(on.group, on.comm, row_block<double>(), {.local_rows = 1});
    });
  });
}

}  // namespace
}  // namespace sharded::test
