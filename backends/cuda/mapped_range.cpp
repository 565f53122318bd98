#include "cuda/mapped_range.hpp"

#include "cuda/locality.hpp"

#include <bit>
#include <numeric>

namespace sharded::detail::gpu {
namespace {

CUmemAllocationProp properties_of(const place& where) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = driver_location(where);
  return properties;
}

}  // namespace

std::size_t mapping_granularity(const place& where) {
  const CUmemAllocationProp properties = properties_of(where);
  std::size_t bytes = 0;
  check(driver().granularity(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
        "allocate_contiguous", "cuMemGetAllocationGranularity");
  return bytes;
}

mapped_range::mapped_range(std::size_t bytes, std::string_view call) : call_(call), bytes_(bytes) {
  check(driver().address_reserve(&base_, bytes, 0, 0, 0), call_, "cuMemAddressReserve");
}

mapped_range::~mapped_range() {
  CUdeviceptr address = base_;
  for (const std::size_t bytes : pieces_) {
    driver().unmap(address, bytes);
    address += bytes;
  }
  driver().address_free(base_, bytes_);
}

void mapped_range::append(const place& where, std::size_t bytes) {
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

void mapped_range::grant(std::span<const int> devices) {
  std::vector<CUmemAccessDesc> grants;
  for (const int device : devices) {
    grants.push_back({.location = driver_location({.kind = place_kind::device, .device = device}),
                      .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  }
  check(driver().set_access(base_, bytes_, grants.data(), grants.size()), call_, "cuMemSetAccess");
}

void* mapped_range::data() const noexcept {
  return std::bit_cast<void*>(base_);
}

}  // namespace sharded::detail::gpu
