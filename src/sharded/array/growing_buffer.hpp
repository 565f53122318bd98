#pragma once

#include <sharded/array/buffer.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace sharded::detail {

/// Scratch memory that calls of any size share, and that is as large as the largest so far. Graphs
/// that recorded a smaller one stay valid.
class growing_buffer {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return current_.size(); }

  /// Earlier regions become invalid if it must grow. A failure changes nothing.
  void reserve(const stream& home, std::size_t bytes, const origin& from) {
    if (bytes <= size()) {
      return;
    }
    // A graph from `capture` keeps the old memory itself. For the caller's graph it stays here, and
    // doubling keeps the sum of all such under the size of the last.
    const bool lent = size() != 0 && current_.memory().owner->owner().lent();
    const buffer<std::byte> larger(home, lent ? std::max(bytes, 2 * size()) : bytes, from);
    if (lent) {
      outgrown_.push_back(current_);
    }
    current_ = larger;
  }

  /// Bytes that were reserved, with no particular contents.
  [[nodiscard]] region first(std::size_t bytes) const noexcept {
    return current_.memory().part(0, bytes);
  }

 private:
  buffer<std::byte> current_;
  std::vector<buffer<std::byte>> outgrown_;
};

}  // namespace sharded::detail
