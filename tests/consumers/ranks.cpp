// Gets MPI's header and library, and a call of ours that uses them, from sharded::mpi alone.

#include <sharded/mpi.hpp>

#include <iostream>
#include <string>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int rank = sharded::rank_on_machine(MPI_COMM_WORLD);
  std::cout << "rank " + std::to_string(rank) + "\n";
  return MPI_Finalize();
}
