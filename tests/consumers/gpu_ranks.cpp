// Gets MPI and the transport from sharded::nccl alone. It says why the CPU cannot have NCCL, which
// is for another reason in a program that lacks it.

#include <sharded/mpi.hpp>

#include <iostream>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    const sharded::mpi_communicator comm(sharded::place_group::cpu(1), MPI_COMM_WORLD,
                                         {.transport = sharded::transport_kind::nccl});
  } catch (const sharded::error& failure) {
    std::cout << failure.what() << '\n';
  }
  return MPI_Finalize();
}
