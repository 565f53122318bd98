#pragma once

#include <sharded/detail/array/raw_array.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace sharded::detail {

/// The library's own memory on one stream's place: scratch, or part of a plan. Tasks that declare
/// its `memory()` are ordered like those on any container, and so is its release.
template <class T>
class buffer {
 public:
  buffer() = default;
  buffer(const stream& home, std::size_t count, const origin& from)
      : array_(raw_array::allocate(std::array{placed_shard{.size = count, .home = home}},
                                   element_type::of<T>(), backing::separate, from)) {}

  [[nodiscard]] std::size_t size() const noexcept { return array_.size(); }
  [[nodiscard]] region memory() const noexcept {
    return array_.extents().empty() ? region() : array_.extents().front().memory;
  }
  [[nodiscard]] T* data() const noexcept { return memory().template as<T>(); }

  /// Both block, and take exactly `size()` elements.
  void upload(std::span<const T> host, const origin& from) const {
    copy_from_host(array_, std::as_bytes(host), blocking::yes, from);
  }
  void download(std::span<T> host, const origin& from) const {
    copy_to_host(array_, std::as_writable_bytes(host), blocking::yes, from);
  }

 private:
  raw_array array_;
};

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
