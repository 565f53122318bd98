#include <sharded/io/generators.hpp>
#include <sharded/sharded.hpp>

#include "mpi/row_block.hpp"
#include "sparse/matrix_halves.hpp"

#if defined(SHARDED_HAS_CUSPARSE)
#include <sharded/cusparse.hpp>
#endif

#include "spec/model/rows.hpp"
#include "spec/model/spmv.hpp"
#include "tests/mpi/wiretap.hpp"
#include "tests/mpi/world.hpp"
#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/settings.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace sharded::test {
namespace {

template <sparse_value T>
void check_products(trial& on) {
  const bool square = on.index % 2 == 1;
  const std::size_t rows = on.draw(1, on.index % 5 == 4 ? 3 : 400);
  const std::size_t cols = square ? rows : rows + on.draw(1, 300);
  const host_csr<T> whole = draw_nearly_banded<T>(on, rows, cols);
  const std::vector<std::size_t> by_row = on.draw_starts(rows);
  std::vector<std::size_t> by_column = square ? by_row : even_starts(cols);
  distributed_csr_options options{.local = {.color = on.draw(0, 1)}};
  if (on.index % 3 == 2) {
    by_column = on.draw_starts(cols);
    options.local_cols = by_column[world_rank() + 1] - by_column[world_rank()];
  }
  const row_block<T> own = own_rows(whole, by_row);
  distributed_csr<T> A(on.group, on.comm, own, options);
  CHECK(std::vector{A.rows(), A.cols(), A.nnz(), A.row_offset(), A.local_rows(), A.local_nnz()} ==
        std::vector{rows, cols, whole.nnz(), by_row[world_rank()], own.rows(), own.nnz()});
  CHECK(std::pair(A.column_offset(), A.column_offset() + A.local_cols()) ==
        std::pair(by_column[world_rank()], by_column[world_rank() + 1]));
  CHECK(A.boundaries() == std::vector(by_row.begin() + 1, by_row.end() - 1));

  const std::vector<T> factors = random_values<T>(2, on.random());
  device_scalar<T> beta(on.group);
  beta.set(factors[1]);
  for (const std::size_t width : {std::size_t{1}, on.draw(0, 5), std::size_t{1}}) {
    const std::vector<T> b = random_values<T>(cols * width, on.random());
    const distributed_vector<T> x = A.make_column_partitioned(width);
    distributed_vector<T> y = A.make_row_partitioned(width);
    x.local().copy_from_host(own_part(b, by_column, width));
    width == 1 ? spmv(on.group, A, x, y) : spmm(on.group, A, x, y, width);
    const std::vector<T> first = model::spmm(whole, b, width);
    CHECK(same_bits(y.local().to_host(), own_part(first, by_row, width)));
    const std::vector<T> old = random_values<T>(rows * width, on.random());
    y.local().copy_from_host(own_part(old, by_row, width));
    spmm(on.group, A, x, y, width, factors[0], beta);
    fill(on.group, x.local(), 0, blocking::no);  // A hazard, unless the product ordered its reads.
    const std::vector<T> second =
        model::spmm(whole, b, width, old, width, width, factors[0], factors[1]);
    CHECK(same_bits(y.local().to_host(), own_part(second, by_row, width)));
    if (on.index % 4 == 1) {
      rebalance(on.group, A, {.timing = {.samples = 1, .repeats = 1}, .rounds = 1});
    }
  }
  if (square && by_column == by_row) {
    distributed_vector<T> entries = A.make_row_partitioned();
    diagonal(on.group, A, entries);
    CHECK(same_bits(entries.local().to_host(), own_part(model::diagonal(whole), by_row)));
  }
}

template <sparse_value T>
void check_changed_values(trial& on) {
  const std::size_t n = on.draw(1, 300);
  host_csr<T> whole = draw_nearly_banded<T>(on, n, n);
  const std::vector<std::size_t> starts = on.draw_starts(n);
  // It is kept as a plain matrix, and so are its vectors.
  sharded_csr<T> A = distributed_csr<T>(on.group, on.comm, own_rows(whole, starts));
  const std::vector<T> values = random_values<T>(n, on.random());
  const std::vector<T> by_row = random_values<T>(n, on.random());
  const sharded_array<T> x = spread(on, values, starts);
  sharded_array<T> y = A.make_row_partitioned();
  const auto holds = [&](const std::vector<T>& expected) {
    return same_bits(y.local().to_host(), own_part(expected, starts));
  };
  prepare(on.group, A, x, y);

  whole.values = random_values<T>(whole.nnz(), on.random());
  A.set_values(own_rows(whole, starts).values);
  spmv(on.group, A, x, y);
  CHECK(holds(model::spmv(whole, values)));

  scale_rows(on.group, A, spread(on, by_row, starts), blocking::no);
  scale_columns(on.group, A, x);
  whole = model::scaled(whole, by_row, values);
  A.drop_plans();
  spmv(on.group, A, x, y);
  CHECK(holds(model::spmv(whole, values)));
  row_norms(on.group, A, y, norm_kind::infinity);
  CHECK(holds(model::infinity_norms(whole)));
  row_norms(on.group, A, y);
  CHECK(holds(model::two_norms(whole)));

  check_refused({"set_values", "entries"},
                [&] { A.set_values(std::vector<T>(A.local_nnz() + 1)); });
  check_refused({"spread over processes"}, [&] { static_cast<void>(A.to_host()); });
  check_refused({"spmv", "x must be an array that is spread"},
                [&] { spmv(on.group, A, x.local(), y); });
}

TEST_CASE("the values of a matrix over processes can be changed", "[MPI-25]") {
  run_trials(6, check_changed_values<double>, transports::both);
  run_trials(2, check_changed_values<float>);
}

TEST_CASE("products over processes have the bits of one", "[MPI-13]") {
  run_trials(15, check_products<double>);
  run_trials(6, check_products<float>);
}

// A case of its own, because NCCL hangs under tools that run one kernel at a time.
TEST_CASE("products have those bits over a transport that only enqueues", "[MPI-13]") {
  run_trials(8, check_products<double>, transports::direct);
}

#if defined(SHARDED_HAS_CUSPARSE)
TEST_CASE("cuSPARSE multiplies over processes on a GPU, and all ranks refuse it elsewhere",
          "[MPI-13]") {
  run_trials(1, [](trial& on) {
    const host_csr<double> whole = generate_matrix<double>("gen:poisson7:9");
    const std::vector<std::size_t> starts = even_starts(whole.rows);
    const distributed_csr<double> A(on.group, on.comm, own_rows(whole, starts));
    std::vector<double> b(whole.cols);  // Small integers sum exactly in any order.
    std::ranges::generate(b, [&] { return static_cast<double>(on.draw(0, 99)); });
    const distributed_vector<double> x = spread(on, b, starts);
    distributed_vector<double> y = A.make_row_partitioned();
    const auto multiply = [&] { spmv(on.group, A, x, y, 1.0, 0.0, cusparse_engine()); };
    if (on_gpu()) {
      multiply();
      CHECK(y.local().to_host() == own_part(model::spmv(whole, b), starts));
    } else {
      check_all_throw(0, error_code::unsupported, {}, multiply);
    }
  });
}
#endif

TEST_CASE("a product sends just the entries that others need, and allocates once",
          "[MPI-14][MPI-20]") {
  run_trials(6, [](trial& on) {
    const host_csr<double> whole = on.index % 2 == 0 ? draw_nearly_banded<double>(on, 300, 300)
                                                     : generate_matrix<double>("gen:poisson7:12");
    const std::vector<std::size_t> starts =
        on.index == 1 ? even_starts(whole.rows) : on.draw_starts(whole.rows);
    const auto owner = [&](std::size_t index) {
      return static_cast<std::size_t>(std::ranges::upper_bound(starts, index) - starts.begin()) - 1;
    };
    std::map<std::size_t, std::set<std::size_t>> sent;
    std::set<std::size_t> received;
    std::set<std::size_t> neighbors;
    std::set<std::size_t> waiting;
    model::for_each_entry(whole, [&](std::size_t row, std::size_t column, std::size_t /*k*/) {
      if (owner(row) != owner(column) && owner(column) == world_rank()) {
        sent[owner(row)].insert(column);
        neighbors.insert(owner(row));
      } else if (owner(row) != owner(column) && owner(row) == world_rank()) {
        received.insert(column);
        neighbors.insert(owner(column));
        waiting.insert(row);
      }
    });
    const std::size_t width = on.draw(1, 3);
    std::map<std::size_t, std::size_t> bytes;
    halo_summary expected{
        .received = received.size(), .neighbors = neighbors.size(), .waiting_rows = waiting.size()};
    for (const auto& [rank, columns] : sent) {
      bytes[rank] = columns.size() * width * sizeof(double);
      expected.sent += columns.size();
    }

    const distributed_csr<double> A(on.group, on.comm, own_rows(whole, starts));
    CHECK(A.halo() == expected);
    const distributed_vector<double> x =
        spread(on, random_values<double>(whole.cols * width, 1), starts, width);
    distributed_vector<double> y = A.make_row_partitioned(width);
    spmm(on.group, A, x, y, width);
    const std::size_t allocations = allocation_count(on.group);
    const wiretap tap;
    spmm(on.group, A, x, y, width, 2.0, 3.0);
    CHECK(tap.bytes_to == bytes);
    CHECK(allocation_count(on.group) == allocations);
  });
}

TEST_CASE("columns past 2^32 are renumbered apart", "[MPI-16]") {
  constexpr std::int64_t far = std::int64_t{1} << 32U;
  const row_block<float> block{
      .cols = 4 * far,
      .offsets = {0, 2, 6},
      .colinds = {far + 9, far + 7, (3 * far) + 7, far + 8, 7, (3 * far) + 7},
      .values = {1, 2, 3, 4, 5, 6}};
  const detail::index_range own{far + 7, far + 10};
  const detail::split_rows<float> split = detail::split_by_need(block, 0, own, "test");
  CHECK(split.interior == host_csr<float>{2, 3, {0, 2, 2}, {2, 0}, {1, 2}});
  CHECK(split.waiting.values == std::vector<double>{3, 4, 5, 6});
  const detail::waiting_columns used =
      detail::number_waiting_columns(own, split.waiting.columns, {}, "test");
  CHECK(used.of_entry == std::vector<std::int32_t>{2, 0, 1, 2});
  CHECK(used.own == std::vector<std::int32_t>{1});
  CHECK(used.remote == std::vector<std::int64_t>{7, (3 * far) + 7});

  run_trials(1, [](trial& on) {
    const auto last = static_cast<std::int64_t>(world_size() * max_sparse_index) - 1;
    row_block<float> wide{.cols = static_cast<std::size_t>(last) + 1,
                          .offsets = {0, 1},
                          .colinds = {last},
                          .values = {1}};
    const halo_summary halo = distributed_csr<float>(on.group, on.comm, wide).halo();
    CHECK(halo.sent == (is_last_rank() ? world_size() - 1 : 0));
    CHECK(halo.received == (is_last_rank() ? 0 : 1));
    ++wide.cols;
    check_all_throw(0, error_code::too_large, {"own columns", "more processes"},
                    [&] { distributed_csr<float>(on.group, on.comm, wide); });
  });
}

TEST_CASE("bad rows or options on one rank are refused on all", "[MPI-17]") {
  run_trials(1, [](trial& on) {
    const row_block<double> good{
        .cols = 5, .offsets = {0, 1, 2}, .colinds = {0, 4}, .values = {1, 2}};
    const std::string on_rank = "on rank " + std::to_string(world_size() - 1);
    const auto check = [&](std::initializer_list<std::string_view> words,
                           const row_block<double>& bad,
                           const distributed_csr_options& options = {}) {
      check_all_throw(world_size() - 1, error_code::invalid_argument, words, [&] {
        distributed_csr<double>(on.group, on.comm, is_last_rank() ? bad : good,
                                is_last_rank() ? options : distributed_csr_options());
      });
    };
    check({on_rank, "colinds[1]", "is 5"}, {5, {0, 1, 2}, {0, 5}, {1, 2}});
    check({on_rank, "is -1"}, {5, {0, 1, 2}, {-1, 4}, {1, 2}});
    check({on_rank, "must not decrease"}, {5, {0, 3, 2}, {0, 4}, {1, 2}});
    check({on_rank, "no offsets"}, {5, {}, {}, {}});
    check({on_rank, "1 values"}, {5, {0, 1, 2}, {0, 4}, {1}});
    check({"boundaries"}, good, {.local = {.boundaries = std::vector<std::size_t>(9)}});
    if (world_size() > 1) {
      check({"number of columns"}, {6, {0}, {}, {}});
      check({"local_cols"}, good, {.local_cols = 5});
    }
    check_all_throw(0, error_code::invalid_argument, {"local_cols add up"},
                    [&] { distributed_csr<double>(on.group, on.comm, good, {.local_cols = 6}); });
    CHECK(distributed_csr<double>(on.group, on.comm, good).nnz() == 2 * world_size());
  });
}

/// Two rows a rank, with x and y.
struct small_system {
  explicit small_system(const trial& on)
      : whole(matrix_with_rows<double>(std::vector<std::size_t>(2 * world_size(), 3),
                                       2 * world_size(), 1)),
        starts(even_starts(whole.rows)),
        matrix(on.group, on.comm, own_rows(whole, starts)),
        b(random_values<double>(whole.cols, 2)),
        x(spread(on, b, starts)),
        y(matrix.make_row_partitioned()) {}

  [[nodiscard]] bool multiplies(const place_group& group) {
    spmv(group, matrix, x, y);
    return same_bits(y.local().to_host(), own_part(model::spmv(whole, b), starts));
  }

  host_csr<double> whole;
  std::vector<std::size_t> starts;
  distributed_csr<double> matrix;
  std::vector<double> b;
  distributed_vector<double> x;
  distributed_vector<double> y;
};

TEST_CASE("operands that do not fit the matrix are refused on every rank", "[MPI-18]") {
  run_trials(1, [](trial& on) {
    small_system s(on);
    auto longer = distributed_vector<double>::allocate(on.group, on.comm, is_last_rank() ? 3 : 2);
    auto foreign =
        distributed_vector<double>::allocate(on.group, mpi_communicator(on.group, world()), 2);
    check_refused({"spmv", "3 elements of x", "columns"},
                  [&] { spmv(on.group, s.matrix, longer, s.y); });
    check_refused({"3 elements of y", "rows"}, [&] { spmv(on.group, s.matrix, s.x, longer); });
    check_refused({"spmm", "of B and needs 4"}, [&] { spmm(on.group, s.matrix, s.x, s.y, 2); });
    check_refused({"another mpi_communicator"}, [&] { spmv(on.group, s.matrix, s.x, foreign); });
    check_refused({"same vector"}, [&] { spmv(on.group, s.matrix, s.x, s.x); });
    check_refused({"rebalance: ", "rebalance(group, distributed_matrix, options)"},
                  [&] { rebalance(on.group, s.matrix, s.x); });
    check_refused({"diagonal", "of out"}, [&] { diagonal(on.group, s.matrix, longer); });
    check_refused({"place_group"}, [&] { spmv(place_group::simulated(1), s.matrix, s.x, s.y); });
    CHECK(s.multiplies(on.group));
  });
}

TEST_CASE("products of several widths share the memory of the widest", "[MPI-20][MPI-13]") {
  run_trials(3, [](trial& on) {
    constexpr std::size_t size = 60;
    const host_csr<double> whole = draw_nearly_banded<double>(on, size, size);
    const distributed_csr<double> A(on.group, on.comm, own_rows(whole, on.draw_starts(size)));
    const auto kept_after = [&](std::size_t width) {
      {
        const std::vector<double> b = random_values<double>(size * width, width);
        distributed_vector<double> x = A.make_column_partitioned(width);
        distributed_vector<double> y = A.make_row_partitioned(width);
        x.scatter_from_host(b);
        spmm(on.group, A, x, y, width);
        const std::vector<double> product = y.gather_to_host();
        CHECK((world_rank() != 0 || same_bits(product, model::spmm(whole, b, width))));
      }
      return bytes_in_use(on.group);
    };
    static_cast<void>(kept_after(3));
    const std::size_t widest = kept_after(8);
    for (const std::size_t width : {2U, 7U, 3U, 8U, 5U}) {
      CHECK(kept_after(width) == widest);
    }
  });
}

TEST_CASE("assigning over a distributed vector makes its graphs stale", "[CAP-39]") {
  run_trials(1, [](trial& on) {
    const auto make = [&] { return distributed_vector<int>::allocate(on.group, on.comm, 4); };
    distributed_vector<int> x = make();
    distributed_vector<int> other = make();
    const graph work = capture(on.group, [&] { fill(on.group, x.local(), 1, blocking::no); });
    std::swap(x, other);
    x = make();
    work.launch();
    CHECK(other.local().to_host() == std::vector(4, 1));
    other = make();
    CHECK(work.is_stale());
  });
}

TEST_CASE("ranks that multiply with different widths are told", "[MPI-5]") {
  run_trials(1, [](trial& on) {
    // The first rank and the last need each other's x, and no other rank takes part.
    const bool is_end = world_rank() == 0 || is_last_rank();
    const auto column =
        static_cast<std::int64_t>(is_end ? world_size() - 1 - world_rank() : world_rank());
    const distributed_csr<float> A(on.group, on.comm, {world_size(), {0, 1}, {column}, {1}});
    const auto multiply = [&](std::size_t width) {
      const distributed_vector<float> x = A.make_column_partitioned(width);
      distributed_vector<float> y = A.make_row_partitioned(width);
      fill(on.group, x.local(), static_cast<float>(width));
      spmm(on.group, A, x, y, width);
      return y.local().to_host();
    };
    CHECK(multiply(1) == std::vector<float>{1});
    CHECK(multiply(2) == std::vector<float>{2, 2});
    if (world_size() > 1 && is_last_rank()) {
      check_refused({"rank 0 sent 4 bytes", "expects 8"}, [&] { multiply(2); });
    } else if (world_size() > 1 && world_rank() == 0) {
      check_throws(error_code::backend_failure, {"message from rank", "truncated"},
                   [&] { multiply(1); });
    }
    CHECK(multiply(1) == std::vector<float>{1});
  });
}

TEST_CASE("under capture nothing is sent, and the capture stays valid", "[MPI-7]") {
  run_trials(1, [](trial& on) {
    small_system s(on);
    CHECK(s.multiplies(on.group));
    const array_shard<double> first = s.y.local().shard(0);
    const std::vector<std::function<void()>> calls{
        [&] { spmv(on.group, s.matrix, s.x, s.y); },
        [&] { static_cast<void>(dot(on.group, s.x, s.x)); },
        [&] { static_cast<void>(cg(on.group, s.matrix, s.x, s.y)); },
        [&] { static_cast<void>(s.x.gather_to_host()); },
        [&] { static_cast<void>(distributed_vector<int>::allocate(on.group, on.comm, 1)); },
        [&] { distributed_csr<double>(on.group, on.comm, {}); },
        [&] { rebalance(on.group, s.matrix); },
        [&] {
          communicator_guard guard = on.comm.group_guard();
          on.comm.all_reduce(guard, first.data, first.data, 0, std::plus<>(), first.stream);
        }};
    for (const captured_by who : {captured_by::library, captured_by::caller}) {
      auto doomed = std::make_unique<small_system>(on);
      CHECK(doomed->multiplies(on.group));
      // A message or a collective call from one rank alone would hang.
      const recorded graph(on.group, who, [&] {
        for (std::size_t i = 0; i < calls.size() && is_last_rank(); ++i) {
          CAPTURE(i);
          CHECK(is_refused(calls[i]));
        }
        doomed.reset();
        fill(on.group, s.y.local(), 7, blocking::no);
      });
      graph.launch();
      CHECK(s.y.local().to_host() == std::vector{7.0, 7.0});
      CHECK(s.multiplies(on.group));
    }
  });
}

}  // namespace
}  // namespace sharded::test
