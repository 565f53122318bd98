#include "cuda/gpu_memory.hpp"

#include <sharded/detail/core/checks.hpp>

#include "cuda/devices.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

namespace sharded::detail::gpu {
namespace {

constexpr std::size_t pool_alignment = 256;
/// A range is not told the type of its elements.
constexpr std::size_t range_alignment = std::size_t{1} << 16U;

/// For compute-sanitizer's initcheck, which loses track of several copies into one mapping.
bool zeroes_mappings() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  const char* const value = std::getenv("SHARDED_ZERO_MAPPINGS");
  return value != nullptr && std::string_view(value) == "1";
}

/// The memory of all the groups of the process.
struct memory_registry {
  std::mutex mutex;
  std::set<gpu_memory*> members;
};

memory_registry& all_memory() {
  // Never destroyed, since a group may be a static object that is older.
  static auto* const all = new memory_registry();  // NOLINT(*-owning-memory, *-non-const-global-*)
  return *all;
}

CUmemAllocationProp properties_of(const place& where) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = driver_location(where);
  return properties;
}

std::size_t bytes_of(std::span<const granule_run> runs) {
  return std::transform_reduce(runs.begin(), runs.end(), std::size_t{0}, std::plus(),
                               std::mem_fn(&granule_run::bytes));
}

/// The unit in which the place's memory can be mapped.
std::size_t mapping_granularity(const place& where) {
  const CUmemAllocationProp properties = properties_of(where);
  std::size_t bytes = 0;
  check(driver().granularity(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
        "allocate_contiguous", "cuMemGetAllocationGranularity");
  return bytes;
}

}  // namespace

void pending_frees::note(const gpu_stream& on) {
  constexpr std::size_t few = 16;
  const std::scoped_lock lock(mutex_);
  const std::pair key(on.primary(), on.get());
  auto found = last_.find(key);
  if (found == last_.end()) {
    if (last_.size() >= few && std::has_single_bit(last_.size())) {
      std::erase_if(last_, [](const auto& entry) {
        const bool finished = entry.second->finished();
        if (finished) {
          entry.second->synchronize();  // The pool need not take notice of a query.
        }
        return finished;
      });
    }
    found = last_.emplace(key, std::make_shared<gpu_event>(on.primary(), event_timing::off)).first;
  }
  check(cudaEventRecord(found->second->get(), on.get()), "free", "cudaEventRecord");
}

void pending_frees::await() {
  std::vector<std::shared_ptr<gpu_event>> frees;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [stream, last] : last_) {
      frees.push_back(last);
    }
  }
  for (const std::shared_ptr<gpu_event>& last : frees) {
    last->synchronize();
  }
}

/// One range of virtual addresses, filled from the front with the memory of several places.
/// Nothing may be using it when it is destroyed.
class mapped_range {
 public:
  /// Reserves the addresses. `call` names the public call in errors, and is a literal.
  mapped_range(std::size_t bytes, std::string_view call) : call_(call), bytes_(bytes) {
    check(driver().address_reserve(&base_, bytes, 0, 0, 0), call_, "cuMemAddressReserve");
  }
  mapped_range(const mapped_range&) = delete;
  mapped_range& operator=(const mapped_range&) = delete;
  ~mapped_range() {
    CUdeviceptr address = base_;
    for (const std::size_t bytes : pieces_) {
      driver().unmap(address, bytes);
      address += bytes;
    }
    driver().address_free(base_, bytes_);
  }

  /// Backs the next `bytes` with the place's memory.
  void append(const place& where, std::size_t bytes) {
    pieces_.reserve(pieces_.size() + 1);
    const CUmemAllocationProp properties = properties_of(where);
    CUmemGenericAllocationHandle memory = 0;
    check(driver().memory_create(&memory, bytes, &properties, 0), call_, "cuMemCreate");
    const CUresult mapped =
        driver().map(std::accumulate(pieces_.begin(), pieces_.end(), base_), bytes, 0, memory, 0);
    // The mapping now keeps the memory alive.
    driver().memory_release(memory);
    check(mapped, call_, "cuMemMap");
    pieces_.push_back(bytes);
  }

  /// Opens the whole range, once it is full, to kernels on these devices.
  void grant(std::span<const int> devices) {
    std::vector<CUmemAccessDesc> grants;
    for (const int device : devices) {
      grants.push_back({.location = driver_location({.kind = place_kind::device, .device = device}),
                        .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
    }
    check(driver().set_access(base_, bytes_, grants.data(), grants.size()), call_,
          "cuMemSetAccess");
  }

  [[nodiscard]] void* data() const noexcept { return std::bit_cast<void*>(base_); }

 private:
  std::string_view call_;
  CUdeviceptr base_ = 0;
  std::size_t bytes_;
  std::vector<std::size_t> pieces_;
};

gpu_memory::gpu_memory(std::span<const gpu_place> places, std::vector<int> devices)
    : places_(places), devices_(std::move(devices)) {
  if (devices_.size() == 1 && !std::ranges::any_of(places, [](const gpu_place& where) {
        return where.description().domain.has_value();
      })) {
    const place whole{.kind = place_kind::device, .device = devices_.front()};
    range_stream_ = range_place_.emplace(whole, sm_set{}, devices_).make_stream();
  }
  const std::scoped_lock lock(all_memory().mutex);
  all_memory().members.insert(this);
}

gpu_memory::~gpu_memory() {
  if (range_place_) {
    const unsafe_call_scope scope(range_place_->primary());
    ignore(cudaStreamDestroy(range_stream_));
  }
  const std::scoped_lock lock(all_memory().mutex);
  all_memory().members.erase(this);
}

void gpu_memory::trim() {
  frees_.await();
  for (const gpu_place& place : places_) {
    ignore(cudaMemPoolTrimTo(place.pool(), 0));
  }
  if (range_place_) {
    ignore(cudaMemPoolTrimTo(range_place_->pool(), 0));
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
  if (!range_place_) {
    return map_each_run(runs, call);
  }
  void* const memory =
      allocate(*range_place_, range_stream_, bytes_of(runs), range_alignment, call);
  check(cudaStreamSynchronize(range_stream_), call, "cudaStreamSynchronize");
  return memory;
}

void* gpu_memory::map_each_run(std::span<const granule_run> runs, std::string_view call) {
  const std::size_t total = bytes_of(runs);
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
  if (ranges_.erase(memory) == 0) {
    const auto entry = padded_.extract(memory);
    ignore(cudaFreeAsync(entry ? entry.mapped().allocation : memory, range_stream_));
    ignore(cudaStreamSynchronize(range_stream_));
  }
}

pinned_block::pinned_block(CUcontext primary, std::size_t bytes, std::string_view call)
    : primary_(primary) {
  const unsafe_call_scope scope(primary_);
  check(cudaHostAlloc(&data_, bytes, cudaHostAllocPortable | cudaHostAllocMapped), call,
        "cudaHostAlloc");
}

pinned_block::~pinned_block() {
  const unsafe_call_scope scope(primary_);
  ignore(cudaFreeHost(data_));
}

namespace {

bool is_reachable(const std::byte* byte, std::string_view label) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, byte), label, "cudaPointerGetAttributes");
  // The pointer is null without access, and differs for some registered host memory.
  return attributes.type != cudaMemoryTypeUnregistered && attributes.devicePointer == byte;
}

/// The bytes from this one to the end of its mapping, or zero if the driver does not tell.
std::size_t rest_of_mapping(const std::byte* byte) {
  const auto address = std::bit_cast<CUdeviceptr>(byte);
  CUdeviceptr base = 0;
  std::size_t size = 0;
  const bool known =
      driver().pointer_attribute(&base, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, address) ==
          CUDA_SUCCESS &&
      driver().pointer_attribute(&size, CU_POINTER_ATTRIBUTE_MAPPING_SIZE, address) == CUDA_SUCCESS;
  return known && address - base < size ? size - (address - base) : 0;
}

}  // namespace

void require_reach(std::span<const std::byte> memory, int device, std::string_view label) {
  const auto require = [&](std::size_t offset) {
    if (!is_reachable(memory.data() + offset, label)) {
      refuse(label, "the ", memory.size(), " bytes at ", memory.data(),
             " are not memory that a GPU can reach: device ", device, " has no access to byte ",
             offset, "; grant it, or use allocate and copy_from_host");
    }
  };
  // Access is granted by the mapping, and there may be a hole between two.
  for (std::size_t offset = 0; offset < memory.size();) {
    require(offset);
    const std::size_t rest = rest_of_mapping(memory.data() + offset);
    offset = rest != 0 ? offset + rest : memory.size();
  }
  if (!memory.empty()) {
    require(memory.size() - 1);
  }
}

}  // namespace sharded::detail::gpu
