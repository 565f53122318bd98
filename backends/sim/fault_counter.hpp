#pragma once

#include <cstddef>
#include <optional>

namespace sharded::detail::simulated {

/// Counts the calls of one kind, and says which of them an injected fault strikes.
class fault_counter {
 public:
  /// The fault strikes call number `index`, where the next call is 1.
  void arm(std::optional<std::size_t> index) noexcept {
    armed_at_ = calls_;
    index_ = index.value_or(0);
  }

  /// Counts a call.
  [[nodiscard]] bool strikes() noexcept {
    ++calls_;
    return calls_ - armed_at_ == index_;
  }

  [[nodiscard]] std::size_t calls() const noexcept { return calls_; }

 private:
  std::size_t calls_ = 0;
  std::size_t armed_at_ = 0;
  std::size_t index_ = 0;  ///< No call has the number 0.
};

}  // namespace sharded::detail::simulated
