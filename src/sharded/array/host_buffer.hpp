#pragma once

#include <sharded/array/raw_array.hpp>

#include <cstddef>
#include <memory>
#include <span>

namespace sharded::detail {

/// Pinned host memory that tasks and copies use like a `buffer`, aligned to 256 bytes. It is slow
/// to get, so keep it. The host may touch it, or let it go, only when it has waited for that work.
class host_buffer {
 public:
  host_buffer() = default;
  host_buffer(host_buffer&& other) noexcept = default;
  host_buffer& operator=(host_buffer&& other) noexcept = default;
  ~host_buffer() = default;

  [[nodiscard]] std::size_t size() const noexcept;

  /// Its first `bytes`, with no particular contents. If it must grow, `home` becomes its stream and
  /// earlier regions become invalid.
  [[nodiscard]] region reserve(const stream& home, std::size_t bytes, const origin& from);

  /// Blocks until the work that declared it, and all else on its stream, has finished.
  void wait() const;

 private:
  struct pinned;
  static void dispose(pinned* dropped) noexcept;

  std::unique_ptr<pinned, decltype(&dispose)> held_{nullptr, dispose};
};

/// What the host sees of a region of a `host_buffer`.
template <class T = std::byte>
[[nodiscard]] std::span<T> on_host(const region& memory) noexcept {
  return {memory.as<T>(), memory.bytes / sizeof(T)};
}

}  // namespace sharded::detail
