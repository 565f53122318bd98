#pragma once

#include <sharded/places/place.hpp>

#include "cuda/sm_split.hpp"

// Everything that needs CUDA 13.4. With older headers or an older driver a device has one domain.
namespace sharded::detail::gpu {

[[nodiscard]] int domain_count(int device);

/// The SMs of one domain, on a device that has several.
[[nodiscard]] sm_set domain_sms(int device, int domain);

/// Where a place's memory lives, as the driver and as the runtime spell it.
[[nodiscard]] CUmemLocation driver_location(const place& where);
[[nodiscard]] cudaMemLocation runtime_location(const place& where);

}  // namespace sharded::detail::gpu
