#pragma once

#include <sharded/core/granules.hpp>

#include "cuda/gpu_place.hpp"
#include "cuda/mapped_range.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

namespace sharded::detail::gpu {

/// The memory of a group's places: pool allocations and contiguous ranges. Thread-safe. The
/// contracts are those of `backend`.
class gpu_memory {
 public:
  gpu_memory(std::span<const gpu_place> places, std::vector<int> devices);

  [[nodiscard]] void* allocate(const gpu_place& where, cudaStream_t stream, std::size_t bytes,
                               std::size_t alignment, std::string_view call);
  void free(cudaStream_t stream, void* memory, std::string_view call);

  [[nodiscard]] std::size_t granularity() const;
  [[nodiscard]] void* map(std::span<const granule_run> runs, std::string_view call);
  void unmap(void* memory);

 private:
  struct padded {
    void* allocation;
    bool of_graph;  ///< Then each launch allocates it anew, so it may be freed many times.
  };

  /// Runs `attempt`, and once more after emptying the pools if memory ran out: what one pool keeps
  /// idle is of no use to another, or to a mapping.
  template <class Attempt>
  void* with_trim(const Attempt& attempt);

  std::span<const gpu_place> places_;
  std::vector<int> devices_;
  std::mutex mutex_;
  std::map<void*, padded> padded_;  ///< By over-aligned address.
  std::map<void*, std::unique_ptr<mapped_range>> ranges_;
};

}  // namespace sharded::detail::gpu
