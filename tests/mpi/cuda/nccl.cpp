#include "tests/mpi/graphs.hpp"
#include "tests/support/errors.hpp"

#include <chrono>
#include <optional>

namespace sharded::test {
namespace {

#if defined(SHARDED_HAS_NCCL)
TEST_CASE("over NCCL, calls and solves replay as graphs", "[MPI-31]") {
  run_trials(3, check_replayed_calls, transports::direct);
  run_trials(3, check_replayed_solve, transports::direct);
}

TEST_CASE("NCCL is not chosen for processes that share a GPU", "[MPI-30]") {
  run_trials(1, [](trial& on) {
    CHECK(mpi_communicator(on.group, world()).transport() == transport_kind::mpi);
    const mpi_communicator forced = direct_communicator(on.group);
    CHECK(forced.transport() == transport_kind::nccl);
    const place_group elsewhere = place_group::cpu(1);
    auto x = distributed_vector<double>::allocate(elsewhere, forced, 1);
    fill(elsewhere, x, 1);
    if (world_size() > 1) {
      check_refused({"NCCL", "elsewhere"}, [&] { std::ignore = sum(elsewhere, x); });
    }
  });
}

TEST_CASE("a peer that stays away, or leaves, is an exception and no hang", "[MPI-32]") {
  for (const bool leaves : {false, true}) {
    CAPTURE(leaves);
    const place_group group = make_group(1);
    {
      std::optional comm = direct_communicator(group, std::chrono::seconds(8));
      std::optional x = distributed_vector<double>::allocate(group, *comm, 10);
      device_scalar<double> total(group);
      fill(group, *x, 1);
      sum_into(group, *x, total);
      std::optional step = capture(group, [&] { sum_into(group, *x, total); });
      step->launch();
      CHECK(total.get() == 10 * static_cast<double>(world_size()));
      MPI_Barrier(world());
      if (!is_last_rank()) {
        step->launch();
        check_throws(error_code::backend_failure, {"NCCL"}, [&] {
          // Enough to fill CUDA's queue.
          for (int k = 0; k < (leaves ? 0 : 2000); ++k) {
            sum_into(group, *x, total);
          }
          std::ignore = total.get();
        });
        check_throws(error_code::backend_failure, {"NCCL"}, [&] { std::ignore = sum(group, *x); });
        check_throws(error_code::backend_failure, {"NCCL"}, [&] { sum_into(group, *x, total); });
      } else if (leaves) {
        step.reset();
        x.reset();
        comm.reset();
      }
      MPI_Barrier(world());
    }
    // The group is of use again, once it has told of the failure a last time.
    static_cast<void>(detail::quietly([&] { group.sync(); }));
    CHECK(sum(group, upload(group, std::vector{1.0, 2.0})) == 3);
  }
}
#endif

}  // namespace
}  // namespace sharded::test
