#pragma once

#include <sharded/detail/comm/verb_request.hpp>
#include <sharded/mpi/communicator.hpp>
#include <sharded/places/place_group.hpp>

#include "comm/process_group.hpp"
#include "comm/transport.hpp"
#include "runtime/link_health.hpp"

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

// The processes of an `MPI_Comm`: checked calls of MPI, collectives between their hosts, and a
// transport between their streams.
namespace sharded::detail {

/// Throws `backend_failure`, in MPI's words, unless `function` succeeded.
void check_mpi(int status, std::string_view call, std::string_view function);

/// Refuses a thread that MPI's level of thread support does not let call it.
void check_thread(std::string_view call);

/// The library's own duplicate of an `MPI_Comm`, on which failures return.
class process_set final : public process_group {
 public:
  /// MPI counts in `int`.
  static constexpr std::size_t default_message_limit = std::size_t{1} << 30U;

  /// Collective. A longer transfer than `message_limit` bytes goes as several messages.
  process_set(MPI_Comm original, std::string_view call,
              std::size_t message_limit = default_message_limit);
  process_set(const process_set&) = delete;
  process_set& operator=(const process_set&) = delete;
  ~process_set() override;

  [[nodiscard]] MPI_Comm handle() const noexcept { return handle_; }
  [[nodiscard]] std::size_t message_limit() const noexcept { return message_limit_; }

  /// From now on its calls throw once that link has failed, and a wait past its timeout fails it.
  void share_fate_with(std::shared_ptr<link_health> link) noexcept { health_ = std::move(link); }
  /// `MPI_Wait`, with that timeout if there is one.
  [[nodiscard]] int wait(MPI_Request& request, MPI_Status& status) const;

  [[nodiscard]] std::size_t rank() const noexcept override { return rank_; }
  [[nodiscard]] std::size_t size() const noexcept override { return size_; }
  void together(const std::function<void()>& step) const override;
  void all_gather_equal(std::span<const std::byte> own, std::span<std::byte> all,
                        std::string_view call) const override;
  [[nodiscard]] std::vector<std::size_t> all_to_all(std::span<const std::size_t> own,
                                                    std::string_view call) const override;
  void exchange(std::span<const host_message<const std::byte>> sends,
                std::span<const host_message<std::byte>> receives,
                std::string_view call) const override;

 private:
  /// If it shares a link's fate, this waits for all ranks, so that a collective of MPI's will not.
  void meet(std::string_view call) const;

  MPI_Comm handle_ = MPI_COMM_NULL;
  std::size_t rank_ = 0;
  std::size_t size_ = 0;
  std::size_t message_limit_;
  std::shared_ptr<link_health> health_;
};

/// For the link of an `mpi_communicator`.
[[nodiscard]] inline const process_set& processes_of(const process_link& link) noexcept {
  return static_cast<const process_set&>(*link.processes);  // NOLINT(*-static-cast-downcast)
}

/// What a call sends is copied to pinned memory, passed by MPI, and copied or folded out of pinned
/// memory, each on the call's stream. A group of calls blocks. What it refuses before the exchange
/// sends nothing, and what it refuses after it writes nothing.
[[nodiscard]] std::shared_ptr<const transport> make_mpi_transport(
    const place_group& group, std::size_t place, std::shared_ptr<const process_set> processes);

}  // namespace sharded::detail
