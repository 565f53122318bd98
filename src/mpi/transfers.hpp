#pragma once

#include "mpi/process_set.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace sharded::detail {

/// Messages on different channels never match. On one, those of a pair of ranks keep their order.
enum class channel : std::uint8_t { container, collective, point_to_point };

/// Messages in flight between host buffers, of any length. The buffers must outlive it.
class transfers {
 public:
  transfers(const process_set& processes, std::string_view call) noexcept
      : processes_(&processes), call_(call) {}
  transfers(const transfers&) = delete;
  transfers& operator=(const transfers&) = delete;
  /// After a failure, it calls off the receives and waits for the sends.
  ~transfers();

  /// Nothing passes for an empty range.
  template <class T>
  void send(std::size_t peer, std::span<T> values, channel on = channel::container) {
    send_bytes(peer, std::as_bytes(values), on);
  }
  template <class T>
  void receive(std::size_t peer, std::span<T> values, channel on = channel::container) {
    receive_bytes(peer, std::as_writable_bytes(values), on);
  }

  /// Blocks until some message has passed, and returns the buffer of a receive, or null for a send.
  [[nodiscard]] const void* wait_for_one();
  /// Blocks until all have passed. Throws if one failed, or was not as long as its receive.
  void wait();

 private:
  struct note {
    std::size_t peer;
    std::span<std::byte> received;  ///< Empty for a send.
  };

  void send_bytes(std::size_t peer, std::span<const std::byte> bytes, channel on);
  void receive_bytes(std::size_t peer, std::span<std::byte> bytes, channel on);
  void check_passed(std::size_t index, int outcome, const MPI_Status& status) const;

  const process_set* processes_;
  std::string_view call_;
  std::vector<MPI_Request> requests_;
  std::vector<note> notes_;
};

}  // namespace sharded::detail
