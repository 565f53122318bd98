#pragma once

#include <sharded/array/raw_array.hpp>
#include <sharded/array/transfer.hpp>

#include <array>
#include <cstddef>
#include <span>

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

}  // namespace sharded::detail
