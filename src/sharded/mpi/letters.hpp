#pragma once

#include <sharded/mpi/transfers.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// Messages that say what they are, so that ranks which disagree about a call learn of it, and
// neither waits for ever nor takes the wrong bytes.
namespace sharded::detail {

struct envelope {
  std::array<char, 16> verb{};
  std::uint64_t root = 0;
  std::uint64_t fold = 0;  ///< Stands for the element type and the operator.
  std::uint64_t bytes = 0;

  friend bool operator==(const envelope&, const envelope&) = default;
};

struct letter {
  std::size_t peer;
  channel on;
  envelope says;
  std::span<std::byte> contents;
};

/// Sends and receives them, and blocks. If one that came was not what was expected, it still takes
/// them all, so that later letters match, and then refuses.
void exchange_letters(const process_set& processes, std::span<const letter> outgoing,
                      std::span<const letter> expected, std::string_view call);

}  // namespace sharded::detail
