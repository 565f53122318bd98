#pragma once

#include <cstddef>
#include <memory>

namespace sharded::detail::simulated {

/// The host memory behind a simulated allocation: exactly as large as asked, and born poisoned.
class host_buffer {
 public:
  /// Only this much of a larger buffer is poisoned, half at each end, so that a huge array costs
  /// no time or memory until it is used.
  static constexpr std::size_t max_poisoned = std::size_t{128} << 20U;

  /// `data()` is null if the host has no room.
  host_buffer(std::size_t bytes, std::size_t alignment) noexcept;

  [[nodiscard]] std::byte* data() const noexcept { return data_.get(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Poisons it again, for AddressSanitizer too, and keeps at most `max_poisoned` bytes resident.
  void retire() noexcept;
  /// Makes retired memory usable again, still poisoned.
  void renew() noexcept;

 private:
  struct release {
    void operator()(std::byte* memory) const noexcept;
  };

  std::unique_ptr<std::byte, release> data_;
  std::size_t size_;
};

/// The size of the host's physical memory.
[[nodiscard]] std::size_t host_memory_bytes() noexcept;

}  // namespace sharded::detail::simulated
