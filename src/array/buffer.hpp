#pragma once

#include <sharded/detail/array/raw_array.hpp>

#include <cstddef>
#include <memory>
#include <span>

namespace sharded::detail {

/// Stream-ordered memory on the place of `home`. Tasks that declare it are ordered like those on
/// any container, and so is its release. No bytes take no allocation.
[[nodiscard]] temp_buffer allocate_temp(const stream& home, std::size_t count, element_type type,
                                        const origin& from);

/// Makes such a buffer hold at least `bytes`, with no particular contents, so that calls of any
/// size can share it. Graphs that recorded a smaller one stay valid. A failure changes nothing.
void grow(temp_buffer& buffer, const stream& home, std::size_t bytes, const origin& from);

/// Copies between the host and a buffer of the same size, and blocks.
void copy_now(copy_kind kind, const region& to, const region& source, const origin& from);

/// Such a buffer with an element type, as plans keep it.
template <class T>
class buffer {
 public:
  buffer() = default;
  buffer(const stream& home, std::size_t count, const origin& from)
      : bytes_(allocate_temp(home, count, element_type::of<T>(), from)) {}

  [[nodiscard]] std::size_t size() const noexcept { return memory().bytes / sizeof(T); }
  [[nodiscard]] region memory() const noexcept { return bytes_.memory; }
  [[nodiscard]] T* data() const noexcept { return memory().template as<T>(); }

  /// Both block, and take exactly `size()` elements.
  void upload(std::span<const T> host, const origin& from) const {
    copy_now(copy_kind::host_to_place, memory(), untracked(host.data(), host.size()), from);
  }
  void download(std::span<T> host, const origin& from) const {
    copy_now(copy_kind::place_to_host, untracked(host.data(), host.size()), memory(), from);
  }

 private:
  temp_buffer bytes_;
};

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
