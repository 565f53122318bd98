#pragma once

#include "mpi/process_set.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// Point-to-point messages between host buffers: plain ones, and ones with a header that is checked.
namespace sharded::detail {

/// Messages on different channels never match. On one, those of a pair of ranks keep their order.
enum class channel : std::uint8_t { container, collective, point_to_point };

/// Messages in flight between host buffers, of any length. The buffers must outlive it.
class request_set {
 public:
  request_set(const process_set& processes, std::string_view call) noexcept
      : processes_(&processes), call_(call) {}
  request_set(const request_set&) = delete;
  request_set& operator=(const request_set&) = delete;
  /// After a failure, it cancels the receives and waits for the sends.
  ~request_set();

  /// Nothing is sent for an empty range.
  template <class T>
  void send(std::size_t peer, std::span<T> values, channel on = channel::container) {
    send_bytes(peer, std::as_bytes(values), on);
  }
  template <class T>
  void receive(std::size_t peer, std::span<T> values, channel on = channel::container) {
    receive_bytes(peer, std::as_writable_bytes(values), on);
  }

  /// Blocks until some message has completed, and returns the buffer of a receive, or null for a
  /// send.
  [[nodiscard]] const void* wait_for_one();
  /// Blocks until all have completed. Throws if one failed, or was not as long as its receive.
  void wait();

 private:
  struct request_info {
    std::size_t peer;
    std::span<std::byte> received;  ///< Empty for a send.
  };

  void send_bytes(std::size_t peer, std::span<const std::byte> bytes, channel on);
  void receive_bytes(std::size_t peer, std::span<std::byte> bytes, channel on);
  void check_completed(std::size_t index, int outcome, const MPI_Status& status) const;

  const process_set* processes_;
  std::string_view call_;
  std::vector<MPI_Request> requests_;
  std::vector<request_info> infos_;
};

/// Says what a message is, so that ranks which disagree about a call learn of it, and neither waits
/// for ever nor takes the wrong bytes.
struct message_header {
  std::array<char, 16> verb{};
  std::uint64_t root = 0;
  std::uint64_t fold = 0;  ///< Stands for the element type and the operator.
  std::uint64_t bytes = 0;
  /// On a link that keeps all messages in one order: how many of the library's own came before.
  std::uint64_t position = 0;

  friend bool operator==(const message_header&, const message_header&) = default;
};

struct message {
  std::size_t peer;
  channel on;
  message_header header;
  std::span<std::byte> contents;
};

/// Refuses a header that is not that of the message which `rank` wants.
void check_header(const message& wanted, const message_header& received, std::size_t rank);

/// Passes only the headers, and returns those that came. Blocks.
[[nodiscard]] std::vector<message_header> exchange_headers(const process_set& processes,
                                                           std::span<const message> outgoing,
                                                           std::span<const message> expected,
                                                           std::string_view call);

/// Sends and receives them, and blocks. If one that came was not what was expected, it still takes
/// them all, so that later messages match, and then refuses.
void exchange_messages(const process_set& processes, std::span<const message> outgoing,
                       std::span<const message> expected, std::string_view call);

}  // namespace sharded::detail
