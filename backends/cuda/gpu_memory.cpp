#include "cuda/gpu_memory.hpp"

#include <sharded/detail/core/checks.hpp>

#include "cuda/gpu_graph.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

namespace sharded::detail::gpu {
namespace {

constexpr std::size_t pool_alignment = 256;

/// For compute-sanitizer's initcheck, which loses track of several copies into one mapping.
bool zeroes_mappings() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  const char* const value = std::getenv("SHARDED_ZERO_MAPPINGS");
  return value != nullptr && std::string_view(value) == "1";
}

/// The memory of all the groups of the process.
struct memory_register {
  std::mutex mutex;
  std::set<gpu_memory*> members;
};

memory_register& all_memory() {
  // Never destroyed, since a group may be a static object that is older.
  static auto* const all = new memory_register();  // NOLINT(*-owning-memory, *-non-const-global-*)
  return *all;
}

}  // namespace

gpu_memory::gpu_memory(std::span<const gpu_place> places, std::vector<int> devices)
    : places_(places), devices_(std::move(devices)) {
  const std::scoped_lock lock(all_memory().mutex);
  all_memory().members.insert(this);
}

gpu_memory::~gpu_memory() {
  const std::scoped_lock lock(all_memory().mutex);
  all_memory().members.erase(this);
}

void gpu_memory::trim() {
  frees_.await();
  for (const gpu_place& place : places_) {
    ignore(cudaMemPoolTrimTo(place.pool(), 0));
  }
}

template <class Attempt>
void* gpu_memory::with_trim(const Attempt& attempt) {
  try {
    return attempt();
  } catch (const error& failure) {
    if (failure.code() != error_code::out_of_memory) {
      throw;
    }
  }
  {
    const std::scoped_lock lock(all_memory().mutex);
    for (gpu_memory* other : all_memory().members) {
      if (std::ranges::find_first_of(devices_, other->devices_) != devices_.end()) {
        other->trim();
      }
    }
  }
  return attempt();
}

void* gpu_memory::allocate(const gpu_place& where, cudaStream_t stream, std::size_t bytes,
                           std::size_t alignment, std::string_view call) {
  const std::size_t padding = alignment > pool_alignment ? alignment : 0;
  std::size_t space = bytes + padding;
  void* const memory = with_trim([&] {
    void* fresh = nullptr;
    const cudaError_t status = cudaMallocFromPoolAsync(&fresh, space, where.pool(), stream);
    if (status != cudaSuccess) {
      check(status, call, concat("allocating ", bytes, " bytes"));
    }
    return fresh;
  });
  void* aligned = memory;
  std::align(alignment, bytes, aligned, space);
  const std::scoped_lock lock(mutex_);
  padded_.erase(aligned);
  if (aligned != memory) {
    padded_[aligned] = {.allocation = memory, .of_graph = !ask_stream(stream).idle()};
  }
  return aligned;
}

void gpu_memory::free(const gpu_stream& on, void* memory, std::string_view call) {
  const bool capturing = !ask_stream(on.get()).idle();
  const std::scoped_lock lock(mutex_);
  const auto entry = padded_.find(memory);
  const cudaError_t status =
      cudaFreeAsync(entry != padded_.end() ? entry->second.allocation : memory, on.get());
  if (status == cudaErrorInvalidValue && capturing) {
    ignore(status);
    fail_in_backend(capture_error_kind::not_of_graph, call);
  }
  check(status, call, "cudaFreeAsync");
  if (entry != padded_.end() && !entry->second.of_graph) {
    padded_.erase(entry);
  }
  if (!capturing) {
    frees_.note(on);
  }
}

std::size_t gpu_memory::granularity() const {
  std::size_t bytes = 1;
  for (const gpu_place& place : places_) {
    bytes = std::max(bytes, mapping_granularity(place.description()));
  }
  return bytes;
}

void* gpu_memory::map(std::span<const granule_run> runs, std::string_view call) {
  std::size_t total = 0;
  for (const granule_run& run : runs) {
    total += run.bytes;
  }
  return with_trim([&] {
    auto range = std::make_unique<mapped_range>(total, call);
    for (const granule_run& run : runs) {
      range->append(places_[run.place].description(), run.bytes);
    }
    range->grant(devices_);
    if (zeroes_mappings()) {
      check(cudaMemsetAsync(range->data(), 0, total, cudaStreamPerThread), call, "cudaMemsetAsync");
      check(cudaStreamSynchronize(cudaStreamPerThread), call, "cudaStreamSynchronize");
    }
    void* const memory = range->data();
    const std::scoped_lock lock(mutex_);
    ranges_.emplace(memory, std::move(range));
    return memory;
  });
}

void gpu_memory::unmap(void* memory) {
  const std::scoped_lock lock(mutex_);
  ranges_.erase(memory);
}

}  // namespace sharded::detail::gpu
