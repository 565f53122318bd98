// Checked calls of MPI, and the collectives between hosts that are built on them.

#include "mpi/process_set.hpp"

#include <sharded/detail/core/checks.hpp>

#include "mpi/messages.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <limits>
#include <new>
#include <optional>
#include <utility>

namespace sharded {
namespace detail {
namespace {

/// Whether MPI has been initialized, and not yet finalized.
bool mpi_is_running() noexcept {
  int begun = 0;
  int ended = 0;
  MPI_Initialized(&begun);
  MPI_Finalized(&ended);
  return begun != 0 && ended == 0;
}

/// Refuses what MPI would abort on, or what is not one set of processes.
void check_processes(MPI_Comm processes, std::string_view call) {
  if (!mpi_is_running()) {
    refuse(call, "MPI is not running; make the call between MPI_Init and MPI_Finalize");
  }
  check_thread(call);
  if (processes == MPI_COMM_NULL) {
    refuse(call, "the communicator is MPI_COMM_NULL; give one that this process is in");
  }
  int joins_two = 0;
  check_mpi(MPI_Comm_test_inter(processes, &joins_two), call, "MPI_Comm_test_inter");
  if (joins_two != 0) {
    refuse(call, "the communicator is an intercommunicator; merge it first");
  }
}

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

void check_mpi(int status, std::string_view call, std::string_view function) {
  if (status != MPI_SUCCESS) {
    std::array<char, MPI_MAX_ERROR_STRING + 1> words{};
    int length = 0;
    MPI_Error_string(status, words.data(), &length);
    fail(error_code::backend_failure, call, function, " failed: ", words.data());
  }
}

void check_thread(std::string_view call) {
  int level = 0;
  int is_main = 0;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  if (level < MPI_THREAD_SERIALIZED && is_main == 0) {
    refuse(call, "only the thread that started MPI may call it; start it with MPI_Init_thread and ",
           "MPI_THREAD_SERIALIZED");
  }
}

process_set::process_set(MPI_Comm original, std::string_view call, std::size_t message_limit)
    : message_limit_(message_limit) {
  check_processes(original, call);
  int rank = 0;
  int size = 0;
  check_mpi(MPI_Comm_rank(original, &rank), call, "MPI_Comm_rank");
  check_mpi(MPI_Comm_size(original, &size), call, "MPI_Comm_size");
  rank_ = static_cast<std::size_t>(rank);
  size_ = static_cast<std::size_t>(size);
  check_mpi(MPI_Comm_dup(original, &handle_), call, "MPI_Comm_dup");
  MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN);
}

process_set::~process_set() {
  // A container may outlive MPI_Finalize, which has then freed it.
  if (mpi_is_running()) {
    MPI_Comm_free(&handle_);
  }
}

int process_set::wait(MPI_Request& request, MPI_Status& status) const {
  if (!health_) {
    return MPI_Wait(&request, &status);
  }
  const auto start = std::chrono::steady_clock::now();
  for (int is_done = 0;;) {
    health_->check();
    if (const int outcome = MPI_Test(&request, &is_done, &status);
        outcome != MPI_SUCCESS || is_done != 0) {
      return outcome;
    }
    health_->note_wait(std::chrono::steady_clock::now() - start);
  }
}

void process_set::meet(std::string_view call) const {
  check_thread(call);
  if (health_) {
    health_->check();
    // A barrier has no buffer, so it can be abandoned.
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status{};
    check_mpi(MPI_Ibarrier(handle_, &request), call, "MPI_Ibarrier");
    check_mpi(wait(request, status), call, "MPI_Ibarrier");
  }
}

void process_set::together(const std::function<void()>& step) const {
  constexpr std::string_view call = "fail_together";
  check_processes(handle_, call);
  const std::exception_ptr failure = quietly(step);
  meet(call);
  fail_together(handle_, [&] {
    if (failure) {
      std::rethrow_exception(failure);
    }
  });
}

void process_set::all_gather_equal(std::span<const std::byte> own, std::span<std::byte> all,
                                   std::string_view call) const {
  meet(call);
  const auto bytes = static_cast<int>(own.size());
  check_mpi(MPI_Allgather(own.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, handle_), call,
            "MPI_Allgather");
}

std::vector<std::size_t> process_set::all_to_all(std::span<const std::size_t> own,
                                                 std::string_view call) const {
  meet(call);
  constexpr int bytes = sizeof(std::size_t);
  std::vector<std::size_t> theirs(size_);
  check_mpi(MPI_Alltoall(own.data(), bytes, MPI_BYTE, theirs.data(), bytes, MPI_BYTE, handle_),
            call, "MPI_Alltoall");
  return theirs;
}

void process_set::exchange(std::span<const host_message<const std::byte>> sends,
                           std::span<const host_message<std::byte>> receives,
                           std::string_view call) const {
  request_set requests(*this, call);
  for (const auto& [peer, bytes] : receives) {
    requests.receive(peer, bytes);
  }
  for (const auto& [peer, bytes] : sends) {
    requests.send(peer, bytes);
  }
  requests.wait();
}

}  // namespace detail

void fail_together(MPI_Comm processes, const std::function<void()>& step) {
  constexpr std::string_view call = "fail_together";
  constexpr int nobody = std::numeric_limits<int>::max();
  detail::check_processes(processes, call);
  int rank = 0;
  detail::check_mpi(MPI_Comm_rank(processes, &rank), call, "MPI_Comm_rank");
  const std::optional<error> failure = detail::failure_of(step);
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
