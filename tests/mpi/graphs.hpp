#pragma once

#include "tests/mpi/world.hpp"
#include "tests/property/multigrid_support.hpp"
#include "tests/support/catch.hpp"

// What holds over a transport that only enqueues.
namespace sharded::test {

inline void check_replayed_calls(trial& on) {
  const host_csr<double> whole = multigrid::grid(30);
  const std::vector<std::size_t> starts = on.draw_starts(whole.rows);
  const distributed_csr<double> A(on.group, on.comm, own_rows(whole, starts));
  const amg<double> M(on.group, A, {.block_size = 2});
  const amg<double> alone(on.group, sharded_csr<double>(on.group, whole), {.block_size = 2});
  distributed_vector<double> b = A.make_row_partitioned();
  distributed_vector<double> z = A.make_row_partitioned();
  distributed_vector<double> y = A.make_row_partitioned();
  device_scalar<double> energy(on.group);
  auto ranks = sharded_array<int>::allocate(on.group, {shard_spec{.size = 1}});
  prepare(on.group, A, z, y);
  const graph step = capture(on.group, [&] {
    M.apply(on.group, b, z);
    spmv(on.group, A, z, y);
    dot_into(on.group, z, y, energy);
    fill(on.group, ranks, 1, blocking::no);
    int* const count = ranks.shard(0).data;
    with_group_guard(on.comm, [&](communicator_guard& guard) {
      on.comm.all_reduce(guard, count, count, 1, std::plus<>(), ranks.shard(0).stream);
    });
  });
  for (std::uint64_t seed = 1; seed < 4; ++seed) {
    const std::vector<double> values = random_values<double>(whole.rows, seed);
    b.local().copy_from_host(own_part(values, starts));
    step.launch();
    const std::vector<double> expected = multigrid::cycled(on.group, alone, values);
    CHECK(energy.get() == model::dot(expected, model::spmv(whole, expected)));
    CHECK(ranks.to_host().front() == on.comm.size());
  }
}

/// A preconditioner that is part of a graph is called to record it, and not for each iteration.
inline void check_replayed_solve(trial& on) {
  const host_csr<double> whole = multigrid::grid(50);
  const std::vector<double> b = random_values<double>(whole.rows, 1);
  const std::vector<std::size_t> starts = on.draw_starts(whole.rows);
  const auto solve_counting = [&](const sharded_csr<double>& A, const sharded_array<double>& rhs,
                                  bool can_be_recorded) {
    const amg<double> M(on.group, A);
    std::size_t calls = 0;
    const linear_operator<double> counted(
        [&](const place_group& group, const sharded_array<double>& r, sharded_array<double>& z) {
          ++calls;
          M.apply(group, r, z);
          if (!can_be_recorded) {
            z.sync();
          }
        },
        {.is_inexact = true});
    sharded_array<double> x = A.make_vector();
    const solve_result result =
        cg(on.group, A, rhs, x, {.tolerance = 1e-12, .preconditioner = counted});
    return std::tuple(result, x.local().to_host(), calls);
  };
  const auto [expected, all, recordings] =
      solve_counting(sharded_csr<double>(on.group, whole), upload(on.group, b), true);
  CHECK((expected.converged() && 2 * recordings < expected.iterations));
  const distributed_csr<double> A(on.group, on.comm, own_rows(whole, starts));
  CHECK(solve_counting(A, spread(on, b, starts), true) ==
        std::tuple(expected, own_part(all, starts), recordings));
  const auto [result, own, calls] = solve_counting(A, spread(on, b, starts), !is_last_rank());
  CHECK((result == expected && own == own_part(all, starts) && calls > result.iterations));
  with_group_guard(on.comm, [&](communicator_guard& guard) {
    int* const none = nullptr;
    on.comm.all_gather(guard, none, none, 0, on.group.stream(0));
  });
}

}  // namespace sharded::test
