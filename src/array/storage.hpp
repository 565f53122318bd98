#pragma once

#include <sharded/array/layout.hpp>
#include <sharded/detail/runtime/segment.hpp>

#include "runtime/allocator.hpp"
#include "runtime/capture.hpp"

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace sharded::detail {

/// The memory behind an array and its slices. Dropping it never blocks: it is released after the
/// work that uses it, and after any capture that is in progress.
class storage final : public memory_owner {
 public:
  /// A segment for each shard, with no memory yet. One of the three calls below then gives it some.
  [[nodiscard]] static std::shared_ptr<storage> make(std::span<const placed_shard> shards,
                                                     const origin& made);
  storage(const storage&) = delete;
  storage& operator=(const storage&) = delete;
  ~storage() = default;

  void allocate(std::span<const std::size_t> bytes, std::size_t alignment);
  void map(std::span<const std::size_t> bytes);
  void adopt(std::span<const region> memory);

  [[nodiscard]] group_state& group() const noexcept;
  [[nodiscard]] std::span<const region> regions() const noexcept { return regions_; }
  [[nodiscard]] bool contiguous() const noexcept { return mapping_.has_value(); }
  [[nodiscard]] bool adopted() const noexcept { return adopted_; }

 private:
  storage(std::span<const placed_shard> shards, const origin& made);
  static void dispose(storage* dropped) noexcept;
  [[nodiscard]] stream_list homes() const;
  void release(release_time time);

  std::vector<segment> segments_;
  std::vector<region> regions_;
  origin made_;
  std::optional<mapping> mapping_;
  std::vector<std::unique_ptr<handle>> adoptions_;
  bool adopted_ = false;
};

}  // namespace sharded::detail
