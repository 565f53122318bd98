#include "sparse/host_rows.hpp"
#include "tests/mpi/wiretap.hpp"
#include "tests/mpi/world.hpp"
#include "tests/property/multigrid_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"

#include <limits>
#include <numeric>
#include <tuple>

namespace sharded::test::multigrid {
namespace {

/// The first of each rank's, and then the total.
std::vector<std::size_t> starts_of(std::size_t own) {
  std::vector<std::size_t> starts(world_size() + 1);
  MPI_Allgather(&own, 1, MPI_UINT64_T, &starts[1], 1, MPI_UINT64_T, world());
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

bool is_part_of(const host_csr<double>& own, const host_csr<double>& whole) {
  const std::vector<std::size_t> starts = starts_of(own.rows);
  return starts.back() == whole.rows && to_row_block(own) == own_rows(whole, starts);
}

template <sparse_value T>
void check_same_cycle(trial& on, const amg<T>& across, const amg<T>& alone,
                      std::span<const std::size_t> starts) {
  CHECK(across.summary() == alone.summary());
  const std::size_t levels =
      std::min(across.summary().levels.size(), alone.summary().levels.size());
  for (std::size_t l = 0; l < levels; ++l) {
    CAPTURE(l);
    CHECK(is_part_of(across.level_matrix(l), alone.level_matrix(l)));
    CHECK((l + 1 == levels || is_part_of(across.prolongator(l), alone.prolongator(l))));
  }
  const std::vector<T> r = random_values<T>(starts.back(), on.random());
  distributed_vector<T> z = spread(on, r, starts);
  across.apply(on.group, spread(on, r, starts), z);
  CHECK(same_bits(z.local().to_host(), own_part(cycled(on.group, alone, r), starts)));
}

void check_hierarchy(trial& on, const problem& given) {
  const auto& [host, block, modes] = given;
  const std::vector<std::size_t> starts = on.draw_starts(host.rows);
  amg_options<double> all{.block_size = block};
  amg_options<double> own = all;
  if (!modes.empty()) {
    const std::size_t count = modes.size() / host.rows;
    all.near_null_space = modes;
    own.near_null_space = on.draw(0, 1) == 0
                              ? mode_block<double>(spread(on, modes, starts, count))
                              : mode_block<double>(world_rank() == 0 ? modes : doubles());
  }
  amg<double> alone(on.group, sharded_csr<double>(on.group, host), all);
  amg<double> across(on.group, distributed_csr<double>(on.group, on.comm, own_rows(host, starts)),
                     own);
  check_same_cycle(on, across, alone, starts);

  // The new values come in another split.
  const host_csr<double> stiffer =
      changed(host, [](std::size_t i, std::size_t j, double a) { return i == j ? 1.1 * a : a; });
  alone.refresh(on.group, sharded_csr<double>(on.group, stiffer));
  across.refresh(on.group, distributed_csr<double>(on.group, on.comm,
                                                   own_rows(stiffer, on.draw_starts(host.rows))));
  check_same_cycle(on, across, alone, starts);
}

TEST_CASE("every level and the cycle have the bits of one process", "[AMG-12]") {
  for (std::size_t kind = 0; kind < kinds; ++kind) {
    CAPTURE(kind);
    // With this side the second level is still spread over processes.
    const auto check = [&](trial& on) { check_hierarchy(on, problem_of_kind(kind, 64)); };
    run_trial(kind, check, kind == 1 || kind == 7 ? transports::direct : transports::mpi);
  }
}

TEST_CASE("so do those of matrices that are tiny, in blocks, or not to be coarsened", "[AMG-12]") {
  const std::vector<problem> problems{
      {grid(2)},
      {generate_matrix<double>("gen:fem3:4")},
      {generate_matrix<double>("gen:fem3:7")},
      {generate_matrix<double>("gen:random:600")},
      {changed(grid(20), [](std::size_t i, std::size_t j, double a) { return i == j ? a : 0; })},
      {changed(grid(20),
               [](std::size_t i, std::size_t j, double a) { return a - (i == j ? 3 : 0); })},
      {changed(grid(20),
               [](std::size_t i, std::size_t j, double a) { return i + j == 798 ? 0 : a; })},
      {host_csr<double>()}};
  for (std::size_t k = 0; k < problems.size(); ++k) {
    CAPTURE(k);
    run_trial(k, [&](trial& on) { check_hierarchy(on, problems[k]); });
  }
}

TEST_CASE("so do those of floats with unsorted rows", "[AMG-12]") {
  run_trials(1, [](trial& on) {
    host_csr<float> host = generate_matrix<float>("gen:poisson7:9");
    std::swap(host.colinds[0], host.colinds[1]);
    std::swap(host.values[0], host.values[1]);
    const std::vector<float> modes(host.rows, 3);
    const std::vector<std::size_t> starts = on.draw_starts(host.rows);
    const distributed_csr<float> A(on.group, on.comm, own_rows(host, starts));
    check_same_cycle(on, amg<float>(on.group, A, {own_part(modes, starts)}),
                     amg<float>(on.group, sharded_csr<float>(on.group, host), {modes}), starts);
  });
}

TEST_CASE("a solve with multigrid is that of one process, also after a rebalance", "[AMG-12]") {
  const auto check = [](trial& on) {
    const host_csr<double> whole = on.index % 2 == 0 ? flow_grid(30, 10) : grid(60);
    const doubles b = random_values<double>(whole.rows, on.random());
    const std::vector<std::size_t> starts = on.draw_starts(whole.rows);
    const solve_options<double> options{.preconditioner = preconditioner_kind::amg};
    const solution<double> alone = solved(on.group, whole, b, options);
    distributed_csr<double> A(on.group, on.comm, own_rows(whole, starts));
    linear_solver<double> solver(options);
    for (int again = 0; again < 2; ++again) {
      sharded_array<double> x = A.make_vector();
      const solve_result result = solver.solve(on.group, A, spread(on, b, starts), x);
      CHECK((result == alone.result && result.converged() && result.used_multigrid));
      CHECK(x.local().to_host() == own_part(alone.x, starts));
      if (is_last_rank()) {
        A.drop_plans();  // As a rebalance does in the processes that need one.
      }
    }
  };
  run_trials(2, check, transports::both);
}

TEST_CASE("the ranks' rigid-body modes are those of the whole structure", "[AMG-12]") {
  run_trials(4, [](trial& on) {
    const std::size_t dimensions = 2 + (on.index % 2);
    const doubles all = random_values<double>(40 * dimensions, on.random());
    const std::vector<std::size_t> starts = on.draw_starts(40);
    const doubles expected = rigid_body_modes(all, dimensions);
    CHECK(rigid_body_modes(on.comm, own_part(all, starts, dimensions), dimensions) ==
          own_part(expected, starts, expected.size() / 40));
    check_all_throw(world_size() - 1, error_code::invalid_argument, {"coordinates"}, [&] {
      std::ignore = rigid_body_modes(on.comm, std::vector<float>(is_last_rank() ? 5 : 6), 3);
    });
  });
}

TEST_CASE("each process holds its share of the large levels, and one the small", "[AMG-13]") {
  run_trials(1, [](trial& on) {
    const host_csr<double> whole = grid(110);
    const amg<double> M(on.group, distributed_csr<double>(
                                      on.group, on.comm, own_rows(whole, even_starts(whole.rows))));
    const std::vector<amg_level>& levels = M.summary().levels;
    for (std::size_t l = 0; l < 2; ++l) {
      CHECK(M.level_matrix(l).nnz() * world_size() < levels[l].nnz * 11 / 10);
    }
    const std::size_t own = M.level_matrix(levels.size() - 1).rows;
    CHECK((levels.size() > 2 && (own == 0 || own == levels.back().rows)));
  });
}

/// The distinct columns of this process's rows that others own.
std::size_t remote_columns(host_csr<double> own, std::span<const std::size_t> by_column) {
  detail::make_set(own.colinds);
  return static_cast<std::size_t>(std::ranges::count_if(own.colinds, [&](std::size_t column) {
    return column < by_column[world_rank()] || column >= by_column[world_rank() + 1];
  }));
}

TEST_CASE("a cycle sends the halos of its products, and one sum", "[AMG-13]") {
  run_trials(1, [](trial& on) {
    const host_csr<double> whole = grid(90);
    const std::vector<std::size_t> starts = even_starts(whole.rows);
    const amg<double> M(on.group,
                        distributed_csr<double>(on.group, on.comm, own_rows(whole, starts)));
    const amg<double> alone(on.group, sharded_csr<double>(on.group, whole));
    std::size_t entries = 0;
    for (std::size_t l = 0; l + 1 < M.summary().levels.size(); ++l) {
      const std::vector<std::size_t> fine = starts_of(M.level_matrix(l).rows);
      const std::vector<std::size_t> coarse = starts_of(M.level_matrix(l + 1).rows);
      const row_block<double> R = own_rows(
          transpose(on.group, sharded_csr<double>(on.group, alone.prolongator(l))).to_host(),
          coarse);
      entries += (4 * remote_columns(M.level_matrix(l), fine)) +
                 remote_columns(M.prolongator(l), coarse) +
                 remote_columns({.colinds = {R.colinds.begin(), R.colinds.end()}}, fine);
    }
    const distributed_vector<double> r = spread(on, doubles(whole.rows, 1), starts);
    distributed_vector<double> z = spread(on, doubles(whole.rows), starts);
    const auto bytes_of = [](const std::function<void()>& work) {
      const wiretap tap;
      work();
      return starts_of(tap.bytes()).back();
    };
    const std::size_t of_sum = bytes_of([&] { std::ignore = sum(on.group, r); });
    CHECK(bytes_of([&] { M.apply(on.group, r, z); }) ==
          (starts_of(entries).back() * sizeof(float)) + of_sum);
    CHECK((starts_of(entries).back() != 0) == (world_size() > 1));
  });
}

TEST_CASE("what the set-up refuses on one rank, it refuses on all", "[AMG-12]") {
  run_trials(1, [](trial& on) {
    const host_csr<double> whole = grid(30);
    const std::vector<std::size_t> starts = even_starts(whole.rows);
    const auto across = [&](const host_csr<double>& host) {
      return distributed_csr<double>(on.group, on.comm, own_rows(host, starts));
    };
    const auto refused = [](std::size_t rank, std::string_view words, const auto& call) {
      check_all_throw(rank, error_code::invalid_argument, {words}, [&] { call(); });
    };
    amg<double> M(on.group, across(whole));
    host_csr<double> odd = whole;
    odd.values.back() = std::numeric_limits<double>::infinity();
    refused(0, "in 1 of its rows", [&] { M.refresh(on.group, across(odd)); });
    doubles modes(whole.rows, 1);
    modes.back() = odd.values.back();
    refused(world_size() - 1, "near-null space holds",
            [&] { amg<double>(on.group, across(whole), {own_part(modes, starts)}); });
    odd = whole;
    odd.colinds[odd.colinds.size() - 3] = 0;
    refused(world_size() - 1, "another sparsity pattern",
            [&] { M.refresh(on.group, across(odd)); });
    refused(0, "only one of", [&] { M.refresh(on.group, sharded_csr<double>(on.group, whole)); });
    sharded_array<double> plain = upload(on.group, modes);
    check_refused({"a vector is not"}, [&] { M.apply(on.group, plain, plain); });
    check_same_cycle(on, M, amg<double>(on.group, sharded_csr<double>(on.group, whole)), starts);
  });
}

}  // namespace
}  // namespace sharded::test::multigrid
