// A communicator over processes, and the choice of its transport.

#include <sharded/detail/core/checks.hpp>
#include <sharded/mpi/communicator.hpp>

#include "mpi/nccl_hooks.hpp"
#include "runtime/group_state.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace sharded {
namespace {

constexpr std::string_view call_name = "mpi_communicator";

/// Empty if this process can use NCCL.
std::string_view obstacle_to_nccl(const place_group& group) {
  if (&sharded_nccl_hooks == nullptr) {
    return "this program lacks NCCL support; configure with -DSHARDED_ENABLE_NCCL=ON, and link "
           "sharded::nccl";
  }
  if (group.backend() != backend_kind::cuda) {
    return "it needs places on a GPU";
  }
  const auto is_elsewhere = [&](const place& next) { return next.device != group.place(0).device; };
  return std::ranges::any_of(group.places(), is_elsewhere)
             ? "it needs all places of a process on one GPU; start one process per GPU"
             : "";
}

bool each_has_own_gpu(const detail::process_group& processes, const place_group& group) {
  std::optional<std::array<char, 16>> own;
  processes.together([&] {
    if (obstacle_to_nccl(group).empty()) {
      own = sharded_nccl_hooks.identify(group.place(0).device);
    }
  });
  auto all = processes.all_gather(own, call_name);
  std::ranges::sort(all);
  return all.size() > 1 && all.front() && std::ranges::adjacent_find(all) == all.end();
}

detail::process_link link_for(const place_group& group, MPI_Comm handle,
                              const communicator_options& options) {
  const auto processes = std::make_shared<detail::process_set>(handle, call_name);
  processes->check_same(options.transport, call_name, "the transport");
  processes->together([&] {
    detail::internals::state(group).check_place(call_name, options.place);
    if (!(options.timeout.count() > 0)) {
      detail::refuse(call_name, "the timeout is ", options.timeout.count(),
                     " seconds; it must be positive");
    }
    if (const std::string_view obstacle = obstacle_to_nccl(group);
        options.transport == transport_kind::nccl && !obstacle.empty()) {
      detail::fail(error_code::unsupported, call_name, "the transport is NCCL, but ", obstacle);
    }
  });
  if (options.transport == transport_kind::nccl ||
      (options.transport == transport_kind::automatic && each_has_own_gpu(*processes, group))) {
    const auto health = std::make_shared<detail::link_health>(options.timeout);
    auto link = sharded_nccl_hooks.connect(*processes, group, health);
    processes->share_fate_with(health);
    return {processes,
            detail::make_direct_transport(group, options.place, processes, std::move(link))};
  }
  return {processes, detail::make_mpi_transport(group, options.place, processes)};
}

}  // namespace

static_assert(communicator<mpi_communicator> && has_all_reduce<mpi_communicator>);

mpi_communicator::mpi_communicator(const place_group& group, MPI_Comm processes, std::size_t place)
    : mpi_communicator(group, processes, communicator_options{.place = place}) {}

mpi_communicator::mpi_communicator(const place_group& group, MPI_Comm processes,
                                   const communicator_options& options)
    : mpi_communicator(link_for(group, processes, options)) {}

mpi_communicator::mpi_communicator(detail::process_link link)
    : places_communicator(
          detail::internals::make<places_communicator>(link.streams, link.processes->rank())),
      link_(std::move(link)) {}

MPI_Comm mpi_communicator::native_handle() const noexcept {
  return detail::processes_of(link_).handle();
}

transport_kind mpi_communicator::transport() const noexcept {
  return link_.streams->can_capture() ? transport_kind::nccl : transport_kind::mpi;
}

}  // namespace sharded
