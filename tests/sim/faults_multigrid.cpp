#include <sharded/sparse.hpp>

#include "runtime/factory.hpp"
#include "sim/sim_backend.hpp"
#include "tests/property/multigrid_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/faults.hpp"
#include "tests/support/recording_backend.hpp"

#include <optional>
#include <sstream>

namespace sharded::test::multigrid {
namespace {

TEST_CASE("the set-up survives every fault", "[AMG-11]") {
  const host_csr<double> host = star_graph(201);
  const doubles r = random_values<double>(host.rows, 1);
  const doubles expected = by_model::cycle(by_model::build(host), r);
  const fault_sites sites = check_faults([&](place_group& group, const attempt& try_it) {
    const sharded_csr<double> A(group, host, {.boundaries = {100, 201}});
    std::optional<amg<double>> M;
    try_it([&] { M.emplace(group, A); });
    return cycled(group, M.value(), r) == expected;
  });
  CHECK((sites.allocations > 0 && sites.submits > 0 && sites.needed_waits > 0));
}

TEST_CASE("only sizes visit the host", "[AMG-11]") {
  recording calls;
  std::ostringstream log;
  const place_group group =
      detail::make_group(record_calls(detail::make_sim_backend({.domains = 2}, log), calls));
  const sharded_csr<double> A(group, grid(40));
  const sharded_csr<double> square = spgemm(group, A, A);
  calls.largest_host_copy = 0;
  CHECK(amg<double>(group, square).summary().levels.size() > 1);
  CHECK((calls.largest_host_copy > 0 && calls.largest_host_copy <= 256));
}

TEST_CASE("solve goes on with Jacobi if multigrid does not fit", "[AMG-10]") {
  const host_csr<double> host = grid(60);
  const std::size_t matrix_bytes = (12 * host.nnz()) + (4 * host.rows);
  const auto solve_within = [&](std::size_t bytes) {
    const place_group group =
        place_group::simulated({.domains = 1, .capacities = {bytes}, .granularity = 64});
    return solved(group, host, doubles(host.rows, 1),
                  {.multigrid = {.near_null_space = doubles(host.rows, 1)}})
        .result;
  };
  const solve_result tight = solve_within(3 * matrix_bytes);
  CHECK((tight.converged() && !tight.used_multigrid));
  CHECK(solve_within(20 * matrix_bytes).used_multigrid);
}

}  // namespace
}  // namespace sharded::test::multigrid
