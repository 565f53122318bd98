#pragma once

#include <sharded/comm/communicator.hpp>
#include <sharded/comm/transport_kind.hpp>
#include <sharded/core/error.hpp>
#include <sharded/detail/core/internals.hpp>
#include <sharded/places/place_group.hpp>

#include <mpi.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>

// What a program needs of its processes before it has a group. A *collective* call is made by every
// rank, in the same order, and blocks. These use the caller's own `MPI_Comm`, and so its handler of
// errors.
namespace sharded {

/// Runs `step`, which makes no collective call. If it throws on any rank, all of them throw
/// `collective_error` with the code and message of the lowest such rank. Collective.
///
/// `std::bad_alloc` becomes `out_of_memory`, and any other foreign exception `backend_failure`.
void fail_together(MPI_Comm processes, const std::function<void()>& step);

/// This process's rank among those on its machine, by which it can pick a GPU. Collective.
[[nodiscard]] int rank_on_machine(MPI_Comm processes);

/// Options for an `mpi_communicator`.
struct communicator_options {
  std::size_t place = 0;                                 ///< The one that `logical_device` names.
  transport_kind transport = transport_kind::automatic;  ///< The same on every rank.
  /// How long NCCL waits for another process before it takes that one for lost.
  std::chrono::duration<double> timeout = std::chrono::minutes(10);
};

/// An MPI process as a rank, with the communication calls of `places_communicator`. Copies are the
/// same rank, and keep alive what they need of the group. One thread uses it at a time.
///
/// A call still runs in its stream's order, but the end of its guard blocks: over MPI until its
/// messages have passed, and over NCCL until those that send to it have made their calls.
class mpi_communicator : private places_communicator {
 public:
  using native_handle_type = MPI_Comm;
  using group_guard_type = communicator_guard;

  /// Works on a duplicate of `processes`, so its messages never meet the caller's. `place` is the
  /// one that `logical_device` names. Collective.
  mpi_communicator(const place_group& group, MPI_Comm processes, std::size_t place = 0);
  mpi_communicator(const place_group& group, MPI_Comm processes,
                   const communicator_options& options);

  // There is no empty communicator, so moving one copies it.
  mpi_communicator(const mpi_communicator&) = default;
  mpi_communicator& operator=(const mpi_communicator&) = default;
  ~mpi_communicator() = default;

  /// The duplicate, which lasts as long as any copy of this, or any container made with it.
  [[nodiscard]] native_handle_type native_handle() const noexcept;
  /// The transport in use, which is never `automatic`.
  [[nodiscard]] transport_kind transport() const noexcept;

  using places_communicator::group_guard;
  using places_communicator::logical_device;
  using places_communicator::place_index;
  using places_communicator::rank;
  using places_communicator::size;

  using places_communicator::all_gather;
  using places_communicator::all_gather_v;
  using places_communicator::all_reduce;
  using places_communicator::all_to_all;
  using places_communicator::all_to_all_v;
  using places_communicator::broadcast;
  using places_communicator::gather;
  using places_communicator::gather_v;
  using places_communicator::recv;
  using places_communicator::reduce;
  using places_communicator::send;

 private:
  friend struct detail::internals;
  [[nodiscard]] const detail::process_link& state() const noexcept { return link_; }
  explicit mpi_communicator(detail::process_link link);

  detail::process_link link_;  ///< Its processes are a `process_set`.
};

}  // namespace sharded
