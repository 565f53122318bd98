#pragma once

#include "core/split.hpp"
#include "cuda/gpu_place.hpp"
#include "cuda/streams.hpp"

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

// The memory that kernels use: a group's pools and mappings, pinned host blocks, and the caller's
// own memory, which is only checked.
namespace sharded::detail::gpu {

/// The last free on each stream. A pool can hand memory back only once the host has waited for its
/// free, and by then the stream may be destroyed or capturing. Thread-safe.
class pending_frees {
 public:
  /// Comes after a free on a stream that is not capturing, with its context current.
  void note(const gpu_stream& on);
  /// Blocks until the frees so far have finished.
  void await();

 private:
  std::mutex mutex_;
  std::map<std::pair<CUcontext, cudaStream_t>, std::shared_ptr<gpu_event>> last_;
};

class mapped_range;

/// The memory of a group's places: pool allocations and contiguous ranges. Thread-safe. The
/// contracts are those of `backend`.
class gpu_memory {
 public:
  gpu_memory(std::span<const gpu_place> places, std::vector<int> devices);
  gpu_memory(const gpu_memory&) = delete;
  gpu_memory& operator=(const gpu_memory&) = delete;
  ~gpu_memory();

  [[nodiscard]] void* allocate(const gpu_place& where, cudaStream_t stream, std::size_t bytes,
                               std::size_t alignment, std::string_view call);
  void free(const gpu_stream& on, void* memory, std::string_view call);

  [[nodiscard]] std::size_t granularity() const;
  [[nodiscard]] void* map(std::span<const granule_run> runs, std::string_view call);
  void unmap(void* memory);
  /// `map` where the places' memories differ. Where they do not, that takes a range from a pool,
  /// which is many times faster.
  [[nodiscard]] void* map_each_run(std::span<const granule_run> runs, std::string_view call);

 private:
  struct padded {
    void* allocation;
    bool of_graph;  ///< Then each launch allocates it anew, so it may be freed many times.
  };

  /// Runs `attempt`, and once more after emptying the pools if memory ran out: what one pool keeps
  /// idle is of no use to another, or to a mapping. That goes for other groups' pools too.
  template <class Attempt>
  void* with_trim(const Attempt& attempt);
  /// Waits for the frees so far, and hands back all that is then idle.
  void trim();

  std::span<const gpu_place> places_;
  std::vector<int> devices_;
  pending_frees frees_;
  std::mutex mutex_;
  std::map<void*, padded> padded_;  ///< By over-aligned address.
  std::map<void*, std::unique_ptr<mapped_range>> ranges_;
  /// Ranges have a pool and a stream of their own. In a place's pool, the driver could make one
  /// wait for memory that a kernel still uses.
  std::optional<gpu_place> range_place_;
  cudaStream_t range_stream_ = nullptr;
};

class pinned_block final : public host_block {
 public:
  pinned_block(CUcontext primary, std::size_t bytes, std::string_view call);
  ~pinned_block() override;

  [[nodiscard]] std::byte* data() const noexcept override { return static_cast<std::byte*>(data_); }

 private:
  CUcontext primary_;
  void* data_ = nullptr;
};

/// Refuses memory that kernels of the current context, which is of `device`, could not use.
void require_reach(std::span<const std::byte> memory, int device, std::string_view label);

}  // namespace sharded::detail::gpu
