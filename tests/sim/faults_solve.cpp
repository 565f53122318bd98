#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/sums_then.hpp>
#include <sharded/places/launch.hpp>
#include <sharded/places/place_group.hpp>
#include <sharded/sparse/rows.hpp>
#include <sharded/sparse/spmv.hpp>

#include "tests/property/cg_support.hpp"
#include "tests/sim/check_hazard.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/faults.hpp"
#include "tests/support/settings.hpp"

#include <tuple>

namespace sharded::test {

namespace {

/// CG solves it in one iteration.
struct tiny_system {
  explicit tiny_system(const place_group& group)
      : matrix(group, host), b(upload(group, rhs)), x(matrix.make_row_partitioned()) {}

  [[nodiscard]] bool is_solved() const {
    return matches<double>({result, x.to_host()}, modelled(host, rhs));
  }

  host_csr<double> host{2, 2, {0, 2, 4}, {0, 1, 0, 1}, {2, 1, 1, 2}};
  std::vector<double> rhs{1, 1};
  sharded_csr<double> matrix;
  sharded_array<double> b;
  sharded_array<double> x;
  cg_result result;
};

/// Solves again with the same solver if the fault strikes. Returns whether it did.
bool solver_recovers_from(const sim::faults& faults) {
  const place_group group =
      place_group::simulated(sim::options{.seed = settings().seed, .granularity = 64});
  tiny_system system(group);
  cg_solver<double> solver({.block_length = 1});
  const auto solve = [&] {
    fill(group, system.x, 0);
    system.result = solver.solve(group, system.matrix, system.b, system.x);
  };
  bool struck = false;
  sim::inject(group, faults);
  try {
    solve();
  } catch (const error& failure) {
    CHECK(failure.code() ==
          (faults.fail_submit ? error_code::backend_failure : error_code::out_of_memory));
    struck = true;
    solve();
  }
  sim::inject(group, {});
  CHECK(system.is_solved());
  group.check();
  return struck;
}

}  // namespace

// The harness cannot follow a graph, so it gets the same calls unrecorded.
TEST_CASE("an eager solve survives every fault", "[CG-14]") {
  const fault_sites sites = check_faults([](place_group& group, const attempt& try_it) {
    tiny_system system(group);
    const linear_operator<double> eager(
        [&](const place_group& on, const sharded_array<double>& x, sharded_array<double>& y) {
          spmv(on, system.matrix, x, y);
        },
        {.diagonal =
             [&](const place_group& on, sharded_array<double>& out) {
               diagonal(on, system.matrix, out, blocking::no);
             },
         .may_capture = false});
    try_it([&] {
      fill(group, system.x, 0);
      system.result = cg(group, eager, system.b, system.x, {.block_length = 1});
    });
    return system.is_solved();
  });
  CHECK((sites.allocations > 0 && sites.submits > 0 && sites.needed_waits > 0));
}

TEST_CASE("a solver with a graph survives each failed allocation and submit", "[CG-14]") {
  for (const auto fault : {&sim::faults::fail_allocation, &sim::faults::fail_submit}) {
    sim::faults faults;
    faults.*fault = 1;
    while (solver_recovers_from(faults)) {
      ++*(faults.*fault);
    }
    CHECK(*(faults.*fault) > 10);
  }
}

TEST_CASE("the next block runs while the host reads the last", "[CG-16]") {
  const place_group group = place_group::simulated(1);
  const sharded_csr<double> A(group, generate_matrix<double>("gen:poisson5:8"));
  const sharded_array<double> b = upload(group, random_values<double>(A.rows(), 1));
  sharded_array<double> x = upload(group, std::vector<double>(A.rows()));
  sharded_array<double> witness = A.make_row_partitioned();
  // This races with every write of the witness that the host has not waited for.
  const auto peek = [&] {
    const stream aside = group.make_stream(0);
    launch(aside, "peek", 1, [](std::size_t) {}, reads(witness.shard(0)));
    aside.sync();
  };
  const cg_options<double> options{
      .preconditioner =
          [&](const place_group& on, const sharded_array<double>& r, sharded_array<double>& z) {
            copy(on, r, z, blocking::no);
            copy(on, r, witness, blocking::no);
          },
      .block_length = 2,
      .on_progress = [&](std::size_t, double) { peek(); }};
  check_hazard(sim::hazard_kind::read_after_write, {"peek"},
               [&] { std::ignore = cg(group, A, b, x, options); });
  witness.sync();
  CHECK_NOTHROW(peek());
}

TEST_CASE("calls with a stop flag survive every fault", "[STOP-4]") {
  const fault_sites sites = check_faults([](place_group& group, const attempt& try_it) {
    const sharded_array<double> in = upload<double>(group, {1, 2, 3, 4});
    auto out = sharded_array<double>::allocate(group, 4, {.color = 1});
    auto total = sharded_array<double>::allocate(group, std::vector<std::size_t>{0, 0, 1});
    device_scalar<double> offset(group);
    stop_flag stop(group);
    const auto assign = [](double& to, double from) { to = from; };
    try_it([&] {
      stop.lower();
      offset.set(100);
      for_each(group, zip(writes(out), reads(in)).unless(stop), assign, blocking::no);
      transform_sums_then(
          group, zip(reads(out)).unless(stop), [](double v) { return std::array{v}; },
          zip(writes(total), reads(offset), writes(stop)),
          [](std::array<double, 1> sums, double& to, double plus, bool& done) {
            to = sums[0] + plus;
            done = true;
          });
      evaluate(group, zip(updates(offset)).unless(stop), [](double& value) { value = 0; });
    });
    return total.to_host().front() == 110 && offset.get() == 100;
  });
  CHECK((sites.allocations > 0 && sites.submits > 0 && sites.needed_waits > 0));
}

}  // namespace sharded::test
