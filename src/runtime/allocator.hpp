#pragma once

#include <sharded/places/place.hpp>

#include "runtime/stream_state.hpp"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

namespace sharded::detail {

/// A contiguous range, and the places that back it.
struct mapping {
  void* data = nullptr;
  std::vector<granule_run> runs{};
};

/// All of a group's memory passes through here. Thread-safe.
class allocator {
 public:
  explicit allocator(backend& implementation);
  allocator(const allocator&) = delete;
  allocator& operator=(const allocator&) = delete;
  ~allocator();

  /// Memory of the stream's place, in the stream's order. Null for zero bytes.
  [[nodiscard]] void* allocate(stream_state& on, std::size_t bytes, std::size_t alignment,
                               const origin& from);
  /// The same on a capturing stream. The graph owns the memory, so `usage` leaves it out.
  [[nodiscard]] void* allocate_in_graph(stream_state& on, std::uint64_t capture, std::size_t bytes,
                                        std::size_t alignment, const origin& from);
  /// Whether the byte is in such memory, which need not exist until the graph is launched.
  [[nodiscard]] bool is_in_graph(const void* byte) const;
  /// Whether this capture, which is not zero, allocated that.
  [[nodiscard]] bool is_of_capture(const void* memory, std::uint64_t capture) const;
  /// Frees in the stream's order what was allocated at `place`. Throws if the place or the size is
  /// wrong, having freed it all the same, and on a GPU if the pointer is not a live allocation.
  void free(stream_state& on, std::size_t place, void* memory, std::size_t bytes,
            const origin& from);

  /// One range with the shards back to back, each mostly in its own place's memory.
  [[nodiscard]] mapping map(std::span<const granule_run> shards, const origin& from);
  /// Unmapping is not stream-ordered, so the range is kept until the events have finished.
  void retire(mapping range, std::vector<std::unique_ptr<event_handle>> last_uses,
              const origin& from);
  /// Unmaps the retired ranges that are no longer in use. Does not block.
  void reclaim();

  [[nodiscard]] memory_usage usage(std::size_t place) const;
  [[nodiscard]] std::size_t peak_bytes(std::size_t place) const;

 private:
  struct retired_range {
    mapping range;
    std::vector<std::unique_ptr<event_handle>> last_uses;
    origin by;
  };

  struct allocation {
    std::size_t place;
    std::size_t bytes;
    std::uint64_t capture = 0;
  };

  /// Runs `attempt`, and once more after waiting for the retired ranges if memory ran out.
  template <class Attempt>
  void* with_reclaim(const Attempt& attempt);
  /// Waits for every retired range and unmaps it.
  void drain();
  void unmap(const retired_range& retired) noexcept;
  /// Called with the mutex held, for memory that has just been allocated.
  void forget_graph_memory_at(const void* memory, std::size_t bytes);
  /// Likewise.
  void count_allocation(std::size_t place, std::size_t bytes) noexcept;
  /// Takes a live allocation off the books.
  [[nodiscard]] std::optional<allocation> forget(void* memory);

  backend* backend_;
  mutable std::mutex mutex_;
  std::vector<memory_usage> usage_;
  std::vector<std::size_t> peaks_ = std::vector<std::size_t>(usage_.size());
  std::unordered_map<void*, allocation> live_;
  /// Each launch allocates these again, so one is forgotten only when its address is reused.
  std::map<const std::byte*, allocation> in_graphs_;
  std::vector<retired_range> retired_;
  std::atomic<std::size_t> unmapped_ = 0;
};

}  // namespace sharded::detail
