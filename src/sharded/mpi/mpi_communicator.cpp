#include <sharded/mpi/mpi_communicator.hpp>
#include <sharded/mpi/staged_calls.hpp>
#include <sharded/places/group_state.hpp>

#include <utility>

namespace sharded {
namespace {

static_assert(communicator<mpi_communicator> && has_all_reduce<mpi_communicator>);

places_communicator make_process_rank(const place_group& group, std::size_t place,
                                      const std::shared_ptr<const detail::process_set>& processes) {
  processes->together(
      [&] { detail::group_access::state(group).check_place("mpi_communicator", place); });
  const auto staging = std::make_shared<detail::rank_staging>(detail::rank_staging{processes});
  return detail::communicator_access::make<places_communicator>(
      std::make_shared<const detail::rank_set>(detail::rank_set{
          .group = detail::group_access::state(group).shared_from_this(),
          .places = std::vector(processes->size(), place),
          .make_calls = [staging] { return std::make_unique<detail::staged_calls>(staging); }}),
      processes->rank());
}

}  // namespace

mpi_communicator::mpi_communicator(const place_group& group, MPI_Comm processes, std::size_t place)
    : mpi_communicator(group, place,
                       std::make_shared<const detail::process_set>(processes, "mpi_communicator")) {
}

mpi_communicator::mpi_communicator(const place_group& group, std::size_t place,
                                   std::shared_ptr<const detail::process_set> processes)
    : places_communicator(make_process_rank(group, place, processes)),
      processes_(std::move(processes)) {}

MPI_Comm mpi_communicator::native_handle() const noexcept {
  return processes_->handle();
}

}  // namespace sharded
