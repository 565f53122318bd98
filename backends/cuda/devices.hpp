#pragma once

#include "cuda/driver.hpp"

#include <cstddef>
#include <string>

namespace sharded::detail::gpu {

/// Throws unless the machine has this device, and the kernels can run on it.
void require_device(int device);

[[nodiscard]] CUdevice device_handle(int device);

/// Retained for the life of the process, as the runtime retains it.
[[nodiscard]] CUcontext primary_context(int device);

[[nodiscard]] std::string device_name(int device);

/// All the SMs of a device.
[[nodiscard]] CUdevResource device_sms(int device);

/// Lets kernels on `device` reach the memory of `peer`, or throws `error_code::unsupported`.
void enable_peer_access(int device, int peer);

}  // namespace sharded::detail::gpu
