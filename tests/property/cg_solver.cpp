#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/places/graph.hpp>
#include <sharded/sparse/rows.hpp>

#include "tests/property/cg_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"

#include <stdexcept>
#include <tuple>
#include <utility>

namespace sharded::test {
namespace {

struct small_system {
  host_csr<double> host = generate_matrix<double>("gen:poisson5:7");
  std::vector<double> rhs = random_values<double>(host.rows, 1);
};

TEST_CASE("a solver keeps its memory and its graph", "[CG-9]") {
  with_group(2, [](const place_group& group) {
    auto [host, rhs] = small_system();
    sharded_csr<double> A(group, host);
    std::size_t calls = 0;
    cg_solver<double> counted(
        {.preconditioner = [&calls](const place_group& on, const sharded_array<double>& r,
                                    sharded_array<double>& z) {
          ++calls;
          copy(on, r, z, blocking::no);
        }});
    cg_solver<double> solver;
    std::ignore = solve_with(counted, group, A, rhs);
    std::ignore = solve_with(solver, group, A, rhs);

    const std::vector<double> factors(host.rows, 3);
    scale_rows(group, A, upload(group, factors));
    host = model::scaled(host, factors, std::vector(host.cols, 1.0));
    rhs = random_values<double>(host.rows, 2);
    const sharded_array<double> b = upload(group, rhs);
    sharded_array<double> x = upload(group, std::vector<double>(host.rows));
    const std::size_t allocations = allocation_count(group);
    const cg_result result = solver.solve(group, A, b, x);
    CHECK(matches<double>({result, x.to_host()}, modelled(host, rhs)));

    calls = 0;
    fill(group, x, 0);
    CHECK(counted.solve(group, A, b, x).iterations > 2);
    CHECK(calls == 0);
    CHECK(allocation_count(group) == allocations);
  });
}

TEST_CASE("a solver follows its matrix", "[CG-10]") {
  with_group(2, [](const place_group& group) {
    const small_system system;
    bool interrupt = true;
    cg_solver<double> solver({.block_length = 3, .on_progress = [&](std::size_t, double) {
                                if (std::exchange(interrupt, false)) {
                                  throw std::runtime_error("interrupted");
                                }
                              }});
    const auto solves = [&](const sharded_csr<double>& A) {
      const std::vector<double> b = random_values<double>(A.rows(), 1);
      return matches(solve_with(solver, group, A, b), modelled(A.to_host(), b));
    };
    sharded_csr<double> first(group, system.host);
    sharded_array<double> x = upload(group, system.rhs);
    CHECK_THROWS_WITH(solver.solve(group, first, upload(group, system.rhs), x), "interrupted");
    CHECK(x.to_host() == system.rhs);
    CHECK(solves(first));
    sharded_csr<double> A = std::move(first);
    CHECK(solves(A));
    A.repartition(group, {5});
    CHECK(solves(A));
    A.repartition(group, {6});
    A.repartition(group, {5});
    CHECK(solves(A));
    A.drop_plans();
    CHECK(solves(A));
    const std::vector<double> twos(A.rows(), 2);
    CHECK(solves({group, model::scaled(system.host, twos, twos), {.boundaries = {5}}}));
    CHECK(solves({group, generate_matrix<double>("gen:poisson7:3")}));
    with_group(3, [&](const place_group& other) {
      CHECK(matches(solve_with(solver, other, {other, system.host}, system.rhs),
                    modelled(system.host, system.rhs)));
    });

    cg_solver<double> taken = std::move(solver);
    check_refused({"moved from"}, [&] { solves(A); });
    solver = std::move(taken);
    CHECK(solves(A));
  });
}

TEST_CASE("progress follows the history", "[CG-11]") {
  with_group(2, [](const place_group& group) {
    const auto [host, rhs] = small_system();
    std::vector<std::pair<std::size_t, double>> seen;
    const auto note_down = [&](std::size_t k, double residual) { seen.emplace_back(k, residual); };
    std::ignore = solve_once(group, host, rhs, {.block_length = 4, .on_progress = note_down});
    const model::cg_outcome<double> outcome = modelled(host, rhs);
    decltype(seen) expected;
    for (std::size_t k = 4; k < outcome.iterations(); k += 4) {
      expected.emplace_back(k, outcome.history[k]);
    }
    CHECK(expected.size() > 2);
    CHECK(seen == expected);
  });
}

TEST_CASE("a solve cannot be captured", "[CG-13]") {
  with_group(2, [](const place_group& group) {
    const small_system system;
    const sharded_csr<double> A(group, system.host);
    const sharded_array<double> b = upload(group, system.rhs);
    sharded_array<double> x = upload(group, system.rhs);
    check_throws(error_code::capture, {"cg"},
                 [&] { std::ignore = capture(group, [&] { std::ignore = cg(group, A, b, x); }); });
    CHECK(cg(group, A, b, x).converged());
  });
}

}  // namespace
}  // namespace sharded::test
