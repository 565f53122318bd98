#include <sharded/mpi/mpi_communicator.hpp>
#include <sharded/mpi/mpi_transport.hpp>
#include <sharded/places/group_state.hpp>

#include <utility>

namespace sharded {

static_assert(communicator<mpi_communicator> && has_all_reduce<mpi_communicator>);

mpi_communicator::mpi_communicator(const place_group& group, MPI_Comm processes, std::size_t place)
    : mpi_communicator([&] {
        const auto own = std::make_shared<const detail::process_set>(processes, "mpi_communicator");
        return detail::process_link{own, detail::make_mpi_transport(group, place, own)};
      }()) {}

mpi_communicator::mpi_communicator(detail::process_link link)
    : places_communicator(detail::communicator_access::make<places_communicator>(
          link.streams, link.processes->rank())),
      link_(std::move(link)) {}

MPI_Comm mpi_communicator::native_handle() const noexcept {
  return detail::mpi_access::processes(*this).handle();
}

const detail::process_set& detail::mpi_access::processes(const mpi_communicator& of) noexcept {
  return static_cast<const process_set&>(*of.link_.processes);  // NOLINT(*-static-cast-downcast)
}

}  // namespace sharded
