#include <sharded/mpi/communicator.hpp>

#include "mpi/mpi_calls.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <limits>
#include <new>
#include <optional>

namespace sharded {
namespace {

std::optional<error> failure_of(const std::function<void()>& step) {
  try {
    step();
    return std::nullopt;
  } catch (const error& failure) {
    return failure;
  } catch (const std::bad_alloc&) {
    return error(error_code::out_of_memory, "the host ran out of memory");
  } catch (const std::exception& failure) {
    return error(error_code::backend_failure, failure.what());
  } catch (...) {
    return error(error_code::backend_failure, "an exception of unknown type was thrown");
  }
}

}  // namespace

void fail_together(MPI_Comm processes, const std::function<void()>& step) {
  constexpr std::string_view call = "fail_together";
  constexpr int nobody = std::numeric_limits<int>::max();
  detail::check_processes(processes, call);
  int rank = 0;
  detail::check_mpi(MPI_Comm_rank(processes, &rank), call, "MPI_Comm_rank");
  const std::optional<error> failure = failure_of(step);
  int lowest = failure ? rank : nobody;
  detail::check_mpi(MPI_Allreduce(MPI_IN_PLACE, &lowest, 1, MPI_INT, MPI_MIN, processes), call,
                    "MPI_Allreduce");
  if (lowest == nobody) {
    return;
  }
  std::string message = failure ? failure->what() : "";
  std::array head{static_cast<int>(failure ? failure->code() : error_code::backend_failure),
                  static_cast<int>(std::min<std::size_t>(message.size(), nobody))};
  auto& [code, length] = head;
  detail::check_mpi(MPI_Bcast(head.data(), 2, MPI_INT, lowest, processes), call, "MPI_Bcast");
  message.resize(static_cast<std::size_t>(length));
  detail::check_mpi(MPI_Bcast(message.data(), length, MPI_CHAR, lowest, processes), call,
                    "MPI_Bcast");
  throw collective_error(static_cast<error_code>(code), message, lowest);
}

int rank_on_machine(MPI_Comm processes) {
  constexpr std::string_view call = "rank_on_machine";
  detail::check_processes(processes, call);
  MPI_Comm machine = MPI_COMM_NULL;
  detail::check_mpi(
      MPI_Comm_split_type(processes, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine), call,
      "MPI_Comm_split_type");
  int rank = 0;
  const int status = MPI_Comm_rank(machine, &rank);
  MPI_Comm_free(&machine);
  detail::check_mpi(status, call, "MPI_Comm_rank");
  return rank;
}

}  // namespace sharded
