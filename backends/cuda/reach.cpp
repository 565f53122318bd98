#include "cuda/reach.hpp"

#include <sharded/detail/core/checks.hpp>

#include "cuda/driver.hpp"

#include <bit>

namespace sharded::detail::gpu {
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
