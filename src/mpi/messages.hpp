#pragma once

#include "mpi/transfers.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// Messages that say what they are, so that ranks which disagree about a call learn of it, and
// neither waits for ever nor takes the wrong bytes.
namespace sharded::detail {

struct message_header {
  std::array<char, 16> verb{};
  std::uint64_t root = 0;
  std::uint64_t fold = 0;  ///< Stands for the element type and the operator.
  std::uint64_t bytes = 0;

  friend bool operator==(const message_header&, const message_header&) = default;
};

struct message {
  std::size_t peer;
  channel on;
  message_header header;
  std::span<std::byte> contents;
};

/// Sends and receives them, and blocks. If one that came was not what was expected, it still takes
/// them all, so that later messages match, and then refuses.
void exchange_messages(const process_set& processes, std::span<const message> outgoing,
                       std::span<const message> expected, std::string_view call);

}  // namespace sharded::detail
