#include <sharded/mpi.hpp>

#include "../caller.hpp"

#include <functional>
#include <vector>

namespace caller {

static_assert(copyable<mpi_communicator> && has_all_reduce<mpi_communicator>);
static_assert(std::same_as<mpi_communicator::group_guard_type, communicator_guard>);
static_assert(std::derived_from<collective_error, error>);

void processes(const place_group& group, MPI_Comm world) {
  fail_together(world, [] {});
  gives<int>(rank_on_machine(world), collective_error(error_code::bad_input, "message", 0).rank());
  const mpi_communicator comm(group, world);
  gives<mpi_communicator::native_handle_type>(world, comm.native_handle());
  gives<int>(comm.rank(), comm.size());
  gives<size_t>(mpi_communicator(group, world, 1).place_index());
  const communicator_options options{
      .place = 0, .transport = transport_kind::nccl, .timeout = std::chrono::minutes(1)};
  gives<transport_kind>(mpi_communicator(group, world, options).transport(), transport_kind::mpi,
                        transport_kind::automatic);
  gives<place_device>(comm.logical_device());
}

void verbs(const mpi_communicator& comm, const int* from, int* to, size_t count,
           const std::vector<size_t>& list, int peer, int root, const stream& on) {
  communicator_guard guard = comm.group_guard();
  comm.send(guard, from, count, peer, on);
  comm.recv(guard, to, count, peer, on);
  comm.reduce(guard, from, to, count, std::plus<>(), root, on);
  comm.all_reduce(guard, from, to, count, std::plus<>(), on);
  comm.broadcast(guard, from, to, count, root, on);
  comm.gather(guard, from, to, count, root, on);
  comm.all_gather(guard, from, to, count, on);
  comm.all_to_all(guard, from, to, count, on);
  comm.gather_v(guard, from, count, to, list, list, root, on);
  comm.all_gather_v(guard, from, count, to, list.data(), list.data(), on);
  comm.all_to_all_v(guard, from, list, list, to, list, list, on);
}

}  // namespace caller
