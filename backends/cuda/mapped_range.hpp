#pragma once

#include <sharded/places/place.hpp>

#include "cuda/driver.hpp"

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace sharded::detail::gpu {

/// The unit in which the place's memory can be mapped.
[[nodiscard]] std::size_t mapping_granularity(const place& where);

/// One range of virtual addresses, filled from the front with the memory of several places.
/// Nothing may be using it when it is destroyed.
class mapped_range {
 public:
  /// Reserves the addresses. `call` names the public call in errors, and is a literal.
  mapped_range(std::size_t bytes, std::string_view call);
  mapped_range(const mapped_range&) = delete;
  mapped_range& operator=(const mapped_range&) = delete;
  ~mapped_range();

  /// Backs the next `bytes` with the place's memory.
  void append(const place& where, std::size_t bytes);
  /// Opens the whole range, once it is full, to kernels on these devices.
  void grant(std::span<const int> devices);

  [[nodiscard]] void* data() const noexcept;

 private:
  std::string_view call_;
  CUdeviceptr base_ = 0;
  std::size_t bytes_;
  std::vector<std::size_t> pieces_;
};

}  // namespace sharded::detail::gpu
