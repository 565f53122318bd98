#include <sharded/mpi/communicator.hpp>

#include "mpi/mpi_transport.hpp"
#include "runtime/group_state.hpp"

#include <utility>

namespace sharded {

static_assert(communicator<mpi_communicator> && has_all_reduce<mpi_communicator>);

mpi_communicator::mpi_communicator(const place_group& group, MPI_Comm processes, std::size_t place)
    : mpi_communicator([&] {
        const auto own = std::make_shared<const detail::process_set>(processes, "mpi_communicator");
        return detail::process_link{own, detail::make_mpi_transport(group, place, own)};
      }()) {}

mpi_communicator::mpi_communicator(detail::process_link link)
    : places_communicator(
          detail::internals::make<places_communicator>(link.streams, link.processes->rank())),
      link_(std::move(link)) {}

MPI_Comm mpi_communicator::native_handle() const noexcept {
  return detail::processes_of(link_).handle();
}

}  // namespace sharded
