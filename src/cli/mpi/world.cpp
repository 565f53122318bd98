#include "world.hpp"

namespace sharded::cli::world {
namespace {

std::size_t size_of(MPI_Comm processes) {
  int count = 0;
  MPI_Comm_size(processes, &count);
  return static_cast<std::size_t>(count);
}

}  // namespace

std::size_t rank() {
  int own = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &own);
  return static_cast<std::size_t>(own);
}

std::size_t size() {
  return size_of(MPI_COMM_WORLD);
}

std::size_t size_on_machine() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  const std::size_t count = size_of(machine);
  MPI_Comm_free(&machine);
  return count;
}

std::uint64_t least(std::uint64_t own) {
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_UINT64_T, MPI_MIN, MPI_COMM_WORLD);
  return own;
}

std::string text_of(std::size_t sender, std::string own) {
  auto length = static_cast<int>(own.size());
  MPI_Bcast(&length, 1, MPI_INT, static_cast<int>(sender), MPI_COMM_WORLD);
  own.resize(static_cast<std::size_t>(length));
  MPI_Bcast(own.data(), length, MPI_CHAR, static_cast<int>(sender), MPI_COMM_WORLD);
  return own;
}

}  // namespace sharded::cli::world
