#pragma once

#include <sharded/places/history.hpp>
#include <sharded/places/identity.hpp>
#include <sharded/places/stream.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace sharded::detail {

/// What keeps segments and their memory alive. A graph shares it.
class memory_owner : public std::enable_shared_from_this<memory_owner> {
 public:
  /// Makes the graphs that were recorded on it stale. `call` is a string literal.
  void invalidate(std::string_view call) noexcept {
    ++revision_;
    invalidated_by_ = call;
  }
  [[nodiscard]] std::uint64_t revision() const noexcept { return revision_; }
  [[nodiscard]] std::string_view invalidated_by() const noexcept { return invalidated_by_; }

  /// A capture of the caller's has recorded it, and that graph does not keep it alive.
  void lend() noexcept { lent_ = true; }
  [[nodiscard]] bool lent() const noexcept { return lent_; }

 private:
  bool lent_ = false;
  std::uint64_t revision_ = 0;
  std::string_view invalidated_by_;
};

/// The memory of one shard: its stream, and the calls on it.
class segment {
 public:
  segment(const stream& home, memory_owner& owner) noexcept : home_(home), owner_(&owner) {}

  [[nodiscard]] const stream& home() const noexcept { return home_; }
  [[nodiscard]] const std::shared_ptr<lane>& home_lane() const noexcept {
    return stream_access::lane(home_);
  }
  [[nodiscard]] memory_owner& owner() const noexcept { return *owner_; }
  /// Of the calls outside captures. A `sequencer` knows which history a call belongs in.
  [[nodiscard]] history& eager_history() noexcept { return history_; }

 private:
  stream home_;
  memory_owner* owner_;
  history history_;
};

/// Bytes that a task uses. With an owner, the library orders the task against other calls.
struct region {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  segment* owner = nullptr;
  const identity* container = nullptr;  ///< The array or slice through which they were named.

  [[nodiscard]] region part(std::size_t offset, std::size_t length) const noexcept {
    return {.data = data + offset, .bytes = length, .owner = owner, .container = container};
  }
  template <class T>
  [[nodiscard]] T* as() const noexcept {
    return reinterpret_cast<T*>(data);
  }
};

/// The caller's own memory, which the library does not order.
template <class T>
[[nodiscard]] region untracked(const T* data, std::size_t count) noexcept {
  // A region has no constness of its own: the mode of each access says what is done to it.
  // NOLINTNEXTLINE(*-const-cast)
  return {.data = reinterpret_cast<std::byte*>(const_cast<T*>(data)), .bytes = count * sizeof(T)};
}

[[nodiscard]] bool overlap(const region& a, const region& b) noexcept;

}  // namespace sharded::detail
