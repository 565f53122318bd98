#include <sharded/io/generators.hpp>
#include <sharded/places/launch.hpp>
#include <sharded/places/place_group.hpp>
#include <sharded/places/simulator.hpp>

#include "spec/model/spmv.hpp"
#include "tests/mpi/wiretap.hpp"
#include "tests/mpi/world.hpp"
#include "tests/property/cg_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"

#include <optional>
#include <sstream>
#include <tuple>

namespace sharded::test {
namespace {

std::size_t count_in_trace(const place_group& group, std::string_view task) {
  std::ostringstream trace;
  sim::write_trace(group, trace);
  std::size_t count = 0;
  for (std::size_t at = 0; (at = trace.view().find(task, at)) != std::string_view::npos; ++at) {
    ++count;
  }
  return count;
}

TEST_CASE("the interior rows are enqueued before the wait for the halo", "[MPI-15][sim]") {
  const place_group group = place_group::simulated({.domains = 1, .trace = sim::tracing::on});
  const mpi_communicator comm(group, world());
  const trial on{group, comm, 0, {}};
  const host_csr<double> whole = generate_matrix<double>("gen:poisson5:20");
  const std::vector<std::size_t> starts = even_starts(whole.rows);
  const distributed_csr<double> A(group, comm, own_rows(whole, starts));
  const distributed_vector<double> x = spread(on, std::vector<double>(whole.cols, 1), starts);
  distributed_vector<double> y = A.make_row_partitioned();
  const auto products = [&] {
    group.sync();
    return count_in_trace(group, R"("name":"spmv")");
  };
  spmv(group, A, x, y);
  const std::size_t before = products();
  std::optional<std::size_t> at_wait;
  wiretap tap;
  tap.before_wait = [&] { at_wait = at_wait.value_or(products()); };
  spmv(group, A, x, y);
  CHECK(at_wait == (world_size() > 1 ? std::optional(before + 1) : std::nullopt));
  CHECK(products() > at_wait.value_or(before));
}

TEST_CASE("a distributed diagonal blocks unless told not to", "[API-7][sim]") {
  const place_group group = place_group::simulated(2);
  const mpi_communicator comm(group, world());
  const host_csr<double> whole = generate_matrix<double>("gen:poisson5:8");
  const distributed_csr<double> A(group, comm, own_rows(whole, even_starts(whole.rows)));
  distributed_vector<double> out = A.make_row_partitioned();
  const sharded_array<double> own = out.local();
  const stream unordered = group.make_stream(0);
  const auto read_unordered = [&] {
    launch(unordered, "read", 1, [](std::size_t) {}, reads(own.contiguous_data(), own.size()));
    unordered.sync();
  };
  diagonal(group, A, out);
  CHECK_NOTHROW(read_unordered());
  diagonal(group, A, out, blocking::no);
  CHECK_THROWS_AS(read_unordered(), sim::hazard_error);
}

TEST_CASE("a rebalance moves rows among the places of the process that needs it", "[MPI-13][sim]") {
  const place_group group =
      place_group::simulated({.speeds = {1, is_last_rank() ? 3.0 : 1.0}, .costs = {.per_task = 0}});
  const mpi_communicator comm(group, world());
  const host_csr<double> whole = generate_matrix<double>("gen:poisson5:48");
  const std::vector<std::size_t> starts = even_starts(whole.rows);
  const std::vector<double> values = random_values<double>(whole.cols, 1);
  distributed_csr<double> A(group, comm, own_rows(whole, starts));
  const distributed_vector<double> x = spread({group, comm, 0, {}}, values, starts);
  distributed_vector<double> y = A.make_row_partitioned();
  spmv(group, A, x, y, 2.0);
  CHECK(rebalance(group, A, {.min_gain = 0.2}).changed() == is_last_rank());
  CHECK((A.make_row_partitioned().local().shard(0).size < y.local().shard(0).size) ==
        is_last_rank());
  spmv(group, A, x, y);
  CHECK(same_bits(y.local().to_host(), own_part(model::spmv(whole, values), starts)));
  group.check();
}

TEST_CASE("an allocation that fails on one rank is thrown on all", "[MPI-21][sim]") {
  const host_csr<double> whole = generate_matrix<double>("gen:poisson5:8");
  const std::vector<std::size_t> starts = even_starts(whole.rows);
  const std::vector<double> values = random_values<double>(whole.cols, 1);
  const model::cg_outcome<double> solved = modelled(whole, values);
  std::size_t failures = 0;
  for (std::size_t nth = 1; nth == failures + 1; ++nth) {
    CAPTURE(nth);
    const place_group group = place_group::simulated({.granularity = 4096});
    const mpi_communicator comm(group, world());
    const trial on{group, comm, 0, {}};
    const distributed_vector<double> b = spread(on, values, starts);
    distributed_vector<double> x = spread(on, std::vector<double>(whole.rows), starts);
    const auto solve = [&] {
      const distributed_csr<double> A(group, comm, own_rows(whole, starts));
      const double total = sum(group, b);
      const cg_result result = cg(group, A, b, x);
      CHECK((total == model::sum(values) && result.history == solved.history));
    };
    sim::inject(group, {.fail_allocation = is_last_rank() ? std::optional(nth) : std::nullopt});
    try {
      solve();
    } catch (const collective_error& failure) {
      CHECK(failure.code() == error_code::out_of_memory);
      ++failures;
      solve();
    }
    CHECK(same_bits(x.local().to_host(), own_part(solved.x, starts)));
    group.check();
  }
  CHECK(failures > 20);
}

TEST_CASE("so is one that fails while a matrix or a hierarchy is built", "[MPI-21][sim]") {
  // Unsymmetric, and split within a node, so that the set-up makes every kind of exchange.
  host_csr<double> whole = generate_matrix<double>("gen:poisson5:16");
  whole.values[1] *= 2;
  std::vector<std::size_t> starts = even_starts(whole.rows);
  starts[world_size() - 1] += world_size() > 1 ? 1 : 0;
  const place_group group = place_group::simulated({.domains = 1, .granularity = 4096});
  const mpi_communicator comm(group, world());
  const distributed_csr<double> A(group, comm, own_rows(whole, starts));
  const auto build = [&] {
    std::ignore = add(group, 1, spgemm(group, transpose(group, A), A), 1, A);
    return amg<double>(group, A, {.block_size = 2}).summary();
  };
  const amg_summary expected = build();
  std::size_t count = allocation_count(group);
  std::ignore = build();
  count = allocation_count(group) - count;
  MPI_Bcast(&count, 1, MPI_UINT64_T, comm.size() - 1, world());
  std::size_t failures = 0;
  // Each count of processes fails another third of the allocations. Some are tried again.
  for (std::size_t nth = world_size(); nth <= count; nth += 3) {
    CAPTURE(nth);
    sim::inject(group, {.fail_allocation = is_last_rank() ? std::optional(nth) : std::nullopt});
    try {
      const amg_summary found = build();
      CHECK(found == expected);
    } catch (const collective_error& failure) {
      CHECK(failure.code() == error_code::out_of_memory);
      ++failures;
    }
  }
  sim::inject(group, {});
  group.check();
  CHECK(failures > count / 6);
  CHECK(expected.levels.size() == 2);
}

}  // namespace
}  // namespace sharded::test
