#pragma once

#include <cstddef>
#include <functional>
#include <map>

namespace sharded::test {

/// What the library asks of MPI while this lives, seen through MPI's profiling interface.
class wiretap {
 public:
  wiretap() noexcept;
  wiretap(const wiretap&) = delete;
  wiretap& operator=(const wiretap&) = delete;
  ~wiretap();

  /// To all ranks.
  [[nodiscard]] std::size_t bytes() const;

  std::map<std::size_t, std::size_t> bytes_to{};  ///< Of each rank that was sent a message.
  std::size_t longest_message = 0;
  std::function<void()> before_wait{};
  /// Sends go to a rank that does not exist, which MPI must report.
  bool misdirects = false;
};

}  // namespace sharded::test
