#include <sharded/algorithm/fill.hpp>
#include <sharded/sparse.hpp>

#include "tests/property/multigrid_support.hpp"
#include "tests/support/catch.hpp"

#include <bit>
#include <limits>

namespace sharded::test::multigrid {
namespace {

TEST_CASE("every method reaches 1e-12 with levels in float", "[AMG-4]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> host = grid(40);
    const amg<double> M(group, sharded_csr<double>(group, host));
    CHECK(M.summary().has_float_levels);
    std::size_t calls = 0;
    const linear_operator<double> counted(
        [&](const place_group& on, const sharded_array<double>& r, sharded_array<double>& z) {
          ++calls;
          M.apply(on, r, z);
        },
        {.is_inexact = true});
    const doubles exact = random_values<double>(host.rows, 1);
    using enum solver_method;
    for (const solver_method method : {automatic, minres, gmres, bicgstab}) {
      CAPTURE(to_string(method));
      calls = 0;
      const auto [result, x] =
          solved<double>(group, host, model::spmv(host, exact),
                         {.tolerance = 1e-12, .preconditioner = counted, .method = method});
      CHECK((result.converged() && result.iterations < 20 && result.restarts == 0));
      CHECK(result.method == (method == automatic ? cg : method));
      CHECK(relative_error(x, exact) < 1e-10);
      // Replays do not call the function. GMRES records each step of its cycle once.
      CHECK((calls <= 6 || method == gmres));
    }
  });
}

TEST_CASE("the iterations hardly grow with the grid", "[AMG-4]") {
  with_group(1, [](const place_group& group) {
    const std::size_t few = solved_with_amg(group, grid(20)).result.iterations;
    CHECK(solved_with_amg(group, grid(160)).result.iterations <= few + 3);
  });
}

TEST_CASE("multigrid needs no options", "[AMG-5]") {
  with_group(2, [](const place_group& group) {
    const auto check = [&](const char* name, const host_csr<double>& A, std::size_t most) {
      CAPTURE(name);
      const solve_result result = solved_with_amg(group, A).result;
      CHECK((result.converged() && result.used_multigrid && result.failed_attempts.empty()));
      CHECK(result.iterations <= most);
      return result.multigrid.value_or(amg_summary());
    };
    constexpr std::size_t side = 40;
    const host_csr<double> plain = grid(side);
    const doubles exponents = random_values<double>(plain.rows, 2);
    const auto unit = [&](std::size_t i) { return std::pow(10, 30 * exponents[i]); };
    const auto times = [&](const auto& factor) {
      return changed(plain,
                     [&](std::size_t i, std::size_t j, double a) { return a * factor(i, j); });
    };
    check("flow", flow_grid(side, 20), 15);
    check("negative", times([](std::size_t, std::size_t) { return -1; }), 15);
    check("huge", times([](std::size_t, std::size_t) { return 1e300; }), 15);
    check("rows scaled", times([&](std::size_t i, std::size_t) { return unit(i); }), 15);
    CHECK_FALSE(check("both sides scaled",
                      times([&](std::size_t i, std::size_t j) { return unit(i) * unit(j); }), 25)
                    .has_float_levels);
    check("penalties",
          times([](std::size_t i, std::size_t j) { return i == j && i % 97 == 0 ? 1e30 : 1; }), 15);
    check("positive",
          times([](std::size_t i, std::size_t j) { return (i + j) % 7 == 0 && i != j ? -1 : 1; }),
          20);
    CHECK(check("jumps", patchy_grid(side, 1e4), 20).has_float_levels);
    CHECK_FALSE(check("huge jumps", patchy_grid(side, 1e9), 20).has_float_levels);
    check("singular", neumann_grid<double>(side), 15);
    check("power law", power_law_graph(3000, 1), 25);
    check("one row", from_dense({5}), 1);
    check("few rows", neumann_grid<double>(5), 2);
    check("no rows", {}, 0);

    // Strips of several widths, among them isolated vertices.
    by_model::rows parts(plain.rows + 9);
    model::for_each_entry(plain, [&](std::size_t i, std::size_t j, std::size_t) {
      if (i < j && std::bit_width(i % side) == std::bit_width(j % side) &&
          i / side / 8 == j / side / 8) {
        add_edge(parts, i, j, 0.1 + std::abs(exponents[i]));
      }
    });
    check("components", closed(parts), 20);

    // The first unknown of each node is held.
    by_model::rows pairs(2 * plain.rows);
    model::for_each_entry(plain, [&](std::size_t i, std::size_t j, std::size_t k) {
      pairs[2 * i][2 * i] = 1;
      pairs[(2 * i) + 1][(2 * j) + 1] = plain.values[k];
    });
    const amg<double> of_pairs(group, sharded_csr<double>(group, closed(pairs)), {.block_size = 2});
    CHECK(of_pairs.summary().operator_complexity() < 2.3);

    by_model::rows arrow = by_model::opened(plain);
    for (std::size_t i = 1; i < arrow.size(); ++i) {
      add_edge(arrow, 0, i, 1e-3);
    }
    CHECK(check("dense row", closed(arrow), 15).operator_complexity() < 1.5);
  });
}

TEST_CASE("rigid-body modes are what elasticity needs", "[AMG-6]") {
  const structure free = truss(4, 3, 0);
  const doubles modes = rigid_body_modes(free.coordinates, 3);
  CHECK(modes.size() == 6 * free.stiffness.rows);
  CHECK(model::norm2(model::spmm(free.stiffness, modes, 6)) < 1e-12);
  CHECK(rigid_body_modes(std::vector<float>{1, 2, 3, 6}, 2) ==
        std::vector<float>{1, 0, 2, 0, 1, -1, 1, 0, -2, 0, 1, 1});
  with_group(2, [](const place_group& group) {
    const structure beam = truss(60, 3, 10);
    const amg_options<double> options{rigid_body_modes(beam.coordinates, 3), 3};
    const solve_result with = solved_with_amg(group, beam.stiffness, {.multigrid = options}).result;
    const solve_result without = solved_with_amg(group, beam.stiffness).result;
    CHECK(without ==
          solved_with_amg(group, beam.stiffness, {.multigrid = {.block_size = 3}}).result);
    CHECK((with.converged() && without.converged() && 3 * with.iterations < without.iterations));
    CHECK(solved_with_amg(group, truss(60, 3, 0).stiffness, {.multigrid = options})
              .result.converged());
  });
}

TEST_CASE("the summary says why multigrid cannot help", "[AMG-7]") {
  with_group(2, [](const place_group& group) {
    const auto check = [&](coarsening_end end, const host_csr<double>& A,
                           const amg_options<double>& options = {}) {
      const amg<double> M(group, sharded_csr<double>(group, A), options);
      CHECK(to_string(M.summary().end) == to_string(end));
      CHECK(M.summary().levels.size() == 1);
      const doubles r = random_values<double>(A.rows, 1);
      CHECK(model::dot(r, cycled(group, M, r)) > 0);
    };
    const auto shifted = [](double diagonal) {
      return changed(grid(20),
                     [=](std::size_t i, std::size_t j, double a) { return i == j ? diagonal : a; });
    };
    check(coarsening_end::weakly_coupled, shifted(100));
    check(coarsening_end::indefinite, shifted(2));
    check(coarsening_end::zero_diagonal, shifted(0));
    check(coarsening_end::stalled, grid(20),
          {.near_null_space = random_values<double>(std::size_t{400} * 8, 1)});
    check(coarsening_end::too_dense, power_law_graph(12000, 3));
  });
}

TEST_CASE("solve takes multigrid where it pays, and falls back", "[AMG-10]") {
  with_group(2, [](const place_group& group) {
    const auto by_default = [&](const host_csr<double>& A,
                                const solve_options<double>& options = {}) {
      return solved(group, A, doubles(A.rows, 1), options).result;
    };
    const auto with_diagonal = [](std::size_t side, double diagonal) {
      return changed(grid(side),
                     [=](std::size_t i, std::size_t j, double a) { return i == j ? diagonal : a; });
    };
    const host_csr<double> large = grid(142);
    const solve_result chosen = by_default(large);
    CHECK((chosen.converged() && chosen.used_multigrid && chosen.iterations < 20));
    CHECK_FALSE(by_default(grid(141), {.max_iterations = 1}).multigrid);
    CHECK_FALSE(by_default(with_diagonal(142, 4.1), {.max_iterations = 1}).multigrid);
    CHECK_FALSE(
        solve_once(group, large, doubles(large.rows, 1), {.max_iterations = 1}).result.multigrid);

    const amg_options<double> wish{.block_size = 2};
    const solve_result useless = by_default(with_diagonal(16, 100), {.multigrid = wish});
    CHECK((useless.converged() && useless.multigrid && !useless.used_multigrid));
    // The coarse levels of this one look definite.
    const solve_result fallen = by_default(with_diagonal(16, 3.9), {.multigrid = wish});
    CHECK((fallen.converged() && !fallen.used_multigrid));
    CHECK(fallen.failed_attempts.at(0).used_multigrid);
    // A part of b outside the range stops multigrid sooner than it does Jacobi.
    const host_csr<double> singular = neumann_grid<double>(60);
    const auto nearly_consistent = [&](double mean, const solve_options<double>& options) {
      return solved(group, singular, nearly_balanced<double>(singular.rows, mean), options);
    };
    const solve_options<double> constant{.multigrid = {doubles(singular.rows, 1)}};
    const solution<double> again = nearly_consistent(1e-9, constant);
    CHECK((again.result.converged() && again.result.failed_attempts.size() == 1));
    CHECK(again.x == nearly_consistent(1e-9, {}).x);
    const solve_result cut_short =
        nearly_consistent(1e-9, {.max_iterations = 40, .multigrid = constant.multigrid}).result;
    CHECK((cut_short.attained_tolerance < 1e-6 && cut_short.returned_iteration < 20));
    host_csr<double> broken = grid(16);
    broken.values[1] = std::numeric_limits<double>::infinity();
    CHECK(by_default(broken, {.preconditioner = preconditioner_kind::amg}).reason ==
          stop_reason::non_finite);
  });
}

TEST_CASE("a solver builds its multigrid again only for new values", "[AMG-10]") {
  with_group(2, [](const place_group& group) {
    sharded_csr<double> A(group, patchy_grid(20, 2));
    const doubles ones(A.rows(), 1);
    const sharded_array<double> b = upload(group, ones);
    sharded_array<double> x = A.make_vector();
    const solve_options<double> options{.preconditioner = preconditioner_kind::amg};
    linear_solver<double> solver(options);
    const auto from_zero = [&] {
      fill(group, x, 0);
      return solver.solve(group, A, b, x);
    };
    const solve_result first = from_zero();
    CHECK(solver.setup_seconds() > 0);
    const std::size_t allocations = allocation_count(group);
    CHECK(from_zero() == first);
    CHECK((solver.setup_seconds() == 0 && allocation_count(group) == allocations));
    A.set_values(patchy_grid(20, 1000).values);
    CHECK(from_zero() == solved(group, patchy_grid(20, 1000), ones, options).result);
  });
}

}  // namespace
}  // namespace sharded::test::multigrid
