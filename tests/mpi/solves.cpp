#include <sharded/algorithm/blocks.hpp>

#include "tests/mpi/world.hpp"
#include "tests/property/krylov_support.hpp"
#include "tests/support/catch.hpp"

#include <limits>
#include <stdexcept>
#include <tuple>

namespace sharded::test {
namespace {

/// This rank's part of x, and the result.
template <sparse_value T>
solution<T> solve_across(trial& on, const host_csr<T>& whole, const std::vector<T>& b,
                         const std::vector<T>& guess, std::span<const std::size_t> starts,
                         const cg_options<T>& options) {
  const distributed_csr<T> A(on.group, on.comm, own_rows(whole, starts));
  distributed_vector<T> x = spread(on, guess, starts);
  const cg_result result = cg(on.group, A, spread(on, b, starts), x, options);
  return {result, x.local().to_host()};
}

template <sparse_value T>
void check_solve(trial& on) {
  const host_csr<T> whole =
      generate_matrix<T>(on.index % 2 == 0 ? "gen:fem3:4" : "gen:poisson5:11");
  const std::vector<T> b = random_values<T>(whole.rows, on.random());
  const std::vector<T> guess = random_values<T>(whole.rows, on.random());
  cg_options<T> options{.tolerance = 1e-5, .max_iterations = 60, .block_length = on.draw(1, 5)};
  model::cg_settings<T> settings{.tolerance = options.tolerance, .max_iterations = 60};
  if (on.index % 3 == 0) {
    settings.precondition = model::jacobi(whole);
  } else if (on.index % 3 == 1) {
    options.preconditioner = preconditioner_kind::none;
  } else {
    static constexpr T third = T{1} / 3;
    settings.precondition = [](const std::vector<T>& r) {
      return model::each_times(r, std::vector(r.size(), third));
    };
    options.preconditioner = [](const place_group& group, const sharded_array<T>& r,
                                sharded_array<T>& z) {
      axpby(group, third, r, T{0}, z, blocking::no);
    };
  }
  const std::vector<std::size_t> starts = on.draw_starts(whole.rows);
  const solution<T> found = solve_across(on, whole, b, guess, starts, options);
  model::cg_outcome<T> expected = model::cg(whole, b, guess, settings);
  expected.x = own_part(expected.x, starts);
  CHECK(matches(found, expected));
  CHECK(found.result.converged());
  CHECK(found.result.iterations > 5);
}

TEST_CASE("a solve over processes has the bits of one", "[MPI-19]") {
  run_trials(7, check_solve<double>, transports::both);
  run_trials(3, check_solve<float>);
}

TEST_CASE("a flaw in one rank's rows ends the solve alike on all", "[MPI-19]") {
  run_trials(1, [](trial& on) {
    const host_csr<double> good = generate_matrix<double>("gen:poisson5:5");
    const std::vector<double> b = random_values<double>(good.rows, 1);
    const std::vector<double> zeros(good.rows);
    const auto check = [&](stop_reason reason, double last_entry, const std::vector<double>& rhs) {
      host_csr<double> whole = good;
      whole.values.back() = last_entry;
      const solution<double> found =
          solve_across(on, whole, rhs, zeros, even_starts(good.rows), {});
      CHECK(found.result.reason == reason);
      CHECK(found.result.iterations == solve_once(on.group, whole, rhs).result.iterations);
    };
    check(stop_reason::zero_diagonal, 0, b);
    check(stop_reason::indefinite, -4, b);
    check(stop_reason::non_finite, std::numeric_limits<double>::quiet_NaN(), b);
    check(stop_reason::zero_rhs, 4, zeros);
  });
}

TEST_CASE("processes go back to the same best x as one does", "[MPI-19]") {
  run_trials(2, [](trial& on) {
    const host_csr<double> whole = neumann_grid<double>(9);
    const std::vector<double> b = nearly_balanced<double>(whole.rows, 1e-6);
    const std::vector<std::size_t> starts = on.draw_starts(whole.rows);
    const solution<double> found =
        solve_across(on, whole, b, std::vector<double>(b.size()), starts, {});
    const solution<double> alone = solve_once(on.group, whole, b);
    CHECK(found.result == alone.result);
    CHECK(found.result.returned_iteration < found.result.iterations);
    CHECK(found.x == own_part(alone.x, starts));
  });
}

TEST_CASE("every method has the bits of one process", "[KRY-2]") {
  run_trials(
      4,
      [](trial& on) {
        const solver_method method =
            on.index < 3 ? other_methods.at(on.index) : solver_method::automatic;
        host_csr<double> whole = system_for<double>(method, 5);
        whole.values.back() = 0;
        const std::vector<double> b = random_values<double>(whole.rows, on.random());
        const solve_options<double> options{.tolerance = 1e-5,
                                            .restart = method == solver_method::gmres
                                                           ? std::optional<std::size_t>(12)
                                                           : std::nullopt,
                                            .method = method};
        const std::vector<std::size_t> starts = on.draw_starts(whole.rows);
        const distributed_csr<double> A(on.group, on.comm, own_rows(whole, starts));
        sharded_array<double> x = A.make_vector();
        const solve_result result = solve(on.group, A, spread(on, b, starts), x, options);
        const solution<double> alone = solved(on.group, whole, b, options);
        CHECK((result == alone.result && result.converged()));
        CHECK(x.local().to_host() == own_part(alone.x, starts));
      },
      transports::both);
}

TEST_CASE("the block calls work over processes", "[VEC-2][VEC-3][VEC-4]") {
  run_trials(4, [](trial& on) {
    const std::size_t rows = on.draw(0, 20'000);
    const std::vector<double> packed = random_values<double>(2 * rows, on.random());
    model::vectors<double> x(2);
    for (std::size_t k = 0; k < packed.size(); ++k) {
      x[k % 2].push_back(packed[k]);
    }
    const model::vectors<double> y{random_values<double>(rows, on.random())};
    const std::vector<std::size_t> starts = on.draw_starts(rows);
    std::vector<std::size_t> sizes(on.group.size());
    const std::vector<double> own = own_part(packed, starts, 2);
    sizes.back() = own.size();
    auto X = distributed_vector<double>::allocate(on.group, on.comm, sizes);
    X.local().copy_from_host(own);
    distributed_vector<double> Y = spread(on, y[0], starts);
    const std::vector<double> dots = block_dots(on.group, {X, 2}, Y);
    CHECK(dots == model::block_dots(x, y));
    block_combine(on.group, {X, 2}, dots, 0.5, Y);
    CHECK(Y.local().to_host() == own_part(model::block_combine(x, dots, 0.5, y)[0], starts));

    const std::vector<shard_spec> layout{{.size = is_last_rank() ? 1U : 2U},
                                         {.size = is_last_rank() ? 3U : 2U}};
    const auto cut = distributed_vector<double>::allocate(on.group, on.comm, layout);
    check_all_throw(world_size() - 1, error_code::invalid_argument, {"whole rows"},
                    [&] { std::ignore = block_dots(on.group, {cut, 2}, {cut, 2}); });
  });
}

TEST_CASE("a solver and operators work over processes", "[MPI-26]") {
  run_trials(3, [](trial& on) {
    host_csr<double> whole = generate_matrix<double>("gen:poisson5:9");
    const std::vector<double> values = random_values<double>(whole.rows, 1);
    const std::vector<std::size_t> starts = on.draw_starts(whole.rows);
    distributed_csr<double> A(on.group, on.comm, own_rows(whole, starts));
    const distributed_vector<double> b = spread(on, values, starts);
    distributed_vector<double> x = A.make_row_partitioned();
    const auto gives = [&](cg_solver<double>& solver, const linear_operator<double>& system,
                           model::cg_outcome<double> expected) {
      fill(on.group, x, 0);
      const cg_result result = solver.solve(on.group, system, b, x);
      expected.x = own_part(expected.x, starts);
      return matches<double>({result, x.local().to_host()}, expected);
    };
    cg_solver<double> solver;
    CHECK(gives(solver, A, modelled(whole, values)));
    whole.values = model::each_times(whole.values, std::vector(whole.nnz(), 3.0));
    A.set_values(own_rows(whole, starts).values);
    const std::size_t allocations = allocation_count(on.group);
    CHECK(gives(solver, A, modelled(whole, values)));
    CHECK(allocation_count(on.group) == allocations);

    const linear_operator<double> matrix_free(
        [&](const place_group& group, const sharded_array<double>& in, sharded_array<double>& out) {
          spmv(group, A, in, out);
        },
        {.diagonal = [&](const place_group& group, sharded_array<double>& out) {
          diagonal(group, A, out);
        }});
    CHECK(gives(solver, matrix_free, modelled(whole, values)));
    cg_solver<double> by_itself({.tolerance = 0.01, .preconditioner = A});
    const auto product = [&](const std::vector<double>& r) { return model::spmv(whole, r); };
    CHECK(gives(by_itself, A,
                model::cg(whole, values, std::vector<double>(whole.rows), {product, 0.01})));
  });
}

TEST_CASE("what one rank's solve refuses or throws, all do", "[MPI-17][MPI-18][MPI-19]") {
  run_trials(1, [](trial& on) {
    const host_csr<double> whole = generate_matrix<double>("gen:poisson5:6");
    const std::vector<std::size_t> starts = even_starts(whole.rows);
    const std::vector<double> ones(whole.rows, 1);
    const distributed_csr<double> A(on.group, on.comm, own_rows(whole, starts));
    const distributed_vector<double> b = spread(on, ones, starts);
    distributed_vector<double> x = spread(on, ones, starts);
    const auto with_last = [&](const cg_options<double>& options) {
      return [&, options] {
        static_cast<void>(cg(on.group, A, b, x,
                             is_last_rank() ? options : cg_options<double>{.block_length = 1}));
      };
    };
    const std::size_t last = world_size() - 1;
    check_all_throw(last, error_code::invalid_argument, {"tolerance is -1"},
                    with_last({.tolerance = -1}));
    check_all_throw(last, error_code::backend_failure, {"enough"},
                    with_last({.block_length = 1, .on_progress = [](std::size_t, double) {
                                 throw std::runtime_error("enough");
                               }}));
    if (last != 0) {
      check_all_throw(last, error_code::invalid_argument, {"options"},
                      with_last({.block_length = 2}));
      const distributed_csr<double> skewed(on.group, on.comm, own_rows(whole, starts),
                                           {.local_cols = is_last_rank() ? whole.cols : 0});
      check_all_throw(0, error_code::invalid_argument, {"local_cols"},
                      [&] { static_cast<void>(cg(on.group, skewed, b, x)); });
    }
    const distributed_csr<double> flat(on.group, on.comm, {.cols = 3});
    check_all_throw(0, error_code::invalid_argument, {"0 x 3", "square"},
                    [&] { static_cast<void>(cg(on.group, flat, b, x)); });
    CHECK(x.local().to_host() == own_part(ones, starts));
    CHECK(cg(on.group, A, b, x).converged());
  });
}

}  // namespace
}  // namespace sharded::test
