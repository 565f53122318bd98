#include "tests/mpi/graphs.hpp"

#include "tests/support/errors.hpp"

namespace sharded::test {
namespace {

TEST_CASE("over a transport that only enqueues, calls and solves replay as graphs", "[MPI-27]") {
  run_trials(3, check_replayed_calls, transports::direct);
  run_trials(3, check_replayed_solve, transports::direct);
}

TEST_CASE("there, a message that crosses a reduction is an error", "[MPI-27]") {
  const auto check = [](trial& on) {
    // As long as a partial sum, so that the link itself notices nothing.
    constexpr std::size_t bytes = sizeof(detail::subtree_value<double>);
    auto message = sharded_array<std::byte>::allocate(on.group, {shard_spec{.size = bytes}});
    const auto x = spread(on, std::vector<double>(world_size(), 1), even_starts(world_size()));
    device_scalar<double> total(on.group);
    const auto pass = [&] {
      with_group_guard(on.comm, [&](communicator_guard& guard) {
        const auto own = message.shard(0);
        world_rank() == 0 ? on.comm.send(guard, own.data, bytes, 1, own.stream)
                          : on.comm.recv(guard, own.data, bytes, 0, own.stream);
      });
    };
    message.copy_from_host(std::vector<std::byte>(bytes));
    if (world_rank() == 0) {
      pass();
    }
    sum_into(on.group, x, total);
    if (world_rank() == 1) {
      check_refused({"recv", "order this call differently"}, pass);
    }
    CHECK(sum(on.group, x) == static_cast<double>(world_size()));
  };
  run_trials(1, check, transports::direct);
}

}  // namespace
}  // namespace sharded::test
