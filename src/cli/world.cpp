#include "world.hpp"

#if defined(SHARDED_HAS_MPI)
#include <sharded/mpi/communicator.hpp>
#endif

namespace sharded::cli::world {
namespace {

struct position {
  int rank = 0;
  int size = 1;
};

struct positions {
  position in_world;
  position on_machine;
};

positions& here() {
  static positions found;
  return found;
}

}  // namespace

std::size_t rank() {
  return static_cast<std::size_t>(here().in_world.rank);
}

std::size_t size() {
  return static_cast<std::size_t>(here().in_world.size);
}

std::size_t local_rank() {
  return static_cast<std::size_t>(here().on_machine.rank);
}

std::size_t local_size() {
  return static_cast<std::size_t>(here().on_machine.size);
}

void start() {
#if defined(SHARDED_HAS_MPI)
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  const auto position_in = [](MPI_Comm processes) {
    position found;
    MPI_Comm_rank(processes, &found.rank);
    MPI_Comm_size(processes, &found.size);
    return found;
  };
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  here() = {.in_world = position_in(MPI_COMM_WORLD), .on_machine = position_in(machine)};
  MPI_Comm_free(&machine);
  if (size() == 1) {
    MPI_Finalize();
  }
#endif
}

void finish() {
#if defined(SHARDED_HAS_MPI)
  if (size() > 1) {
    // A launcher kills the rest once one rank ends with a failure, so rank 0 must have spoken.
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
  }
#endif
}

void abort([[maybe_unused]] int status) {
#if defined(SHARDED_HAS_MPI)
  MPI_Abort(MPI_COMM_WORLD, status);
#endif
}

void run_together(const std::function<void()>& step) {
#if defined(SHARDED_HAS_MPI)
  if (size() > 1) {
    fail_together(MPI_COMM_WORLD, step);
    return;
  }
#endif
  step();
}

void all_gather_bytes(std::span<const std::byte> own, std::span<std::byte> all) {
#if defined(SHARDED_HAS_MPI)
  if (size() > 1) {
    const auto bytes = static_cast<int>(own.size());
    MPI_Allgather(own.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, MPI_COMM_WORLD);
    return;
  }
#endif
  std::ranges::copy(own, all.begin());
}

void broadcast_bytes([[maybe_unused]] std::size_t sender,
                     [[maybe_unused]] std::span<std::byte> bytes) {
#if defined(SHARDED_HAS_MPI)
  if (size() > 1) {
    MPI_Bcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, static_cast<int>(sender),
              MPI_COMM_WORLD);
  }
#endif
}

std::string text_of(std::size_t sender, std::string own) {
  own.resize(all_gather(own.size())[sender]);
  broadcast_bytes(sender, std::as_writable_bytes(std::span(own)));
  return own;
}

}  // namespace sharded::cli::world
