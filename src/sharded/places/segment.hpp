#pragma once

#include <sharded/places/stream.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace sharded::detail {

/// The memory of one shard, its stream, and the calls on it that may not have finished. That
/// history is how calls on containers take effect in program order. The group's mutex guards it.
class segment {
 public:
  explicit segment(const stream& home) noexcept : home_(home) {}

  [[nodiscard]] const stream& home() const noexcept { return home_; }
  [[nodiscard]] lane& home_lane() const noexcept { return *stream_access::lane(home_); }

  /// Makes `later` wait for every use that conflicts with an access in this mode.
  void order(lane& later, access_mode mode) const;
  /// Starts a write that `order` has put after every use so far, so those can be forgotten.
  void forget_uses() noexcept;
  /// Remembers an access that ends with the lane's tick.
  void note(const std::shared_ptr<lane>& by, std::uint64_t tick, access_mode mode);
  /// Counts everything now on the home stream as a write, after every use so far.
  void claim_for_home();

 private:
  /// Keeps one read a lane, and none that the host knows to have finished. Without this, an array
  /// that is only ever read would keep every stream that read it.
  void forget_finished_readers();

  struct use {
    std::shared_ptr<lane> by;
    std::uint64_t tick = 0;
  };

  stream home_;
  std::vector<use> writes_;  ///< Those of the last call that wrote.
  std::vector<use> reads_;   ///< Since then.
  std::size_t reads_kept_ = 0;
};

/// Bytes that a task uses. With an owner, the library orders the task against other calls.
struct region {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  segment* owner = nullptr;

  [[nodiscard]] region part(std::size_t offset, std::size_t length) const noexcept {
    return {.data = data + offset, .bytes = length, .owner = owner};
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
