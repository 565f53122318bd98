#include "cuda/devices.hpp"

#include <sharded/detail/core/checks.hpp>

#include "cuda/cuda_backend.hpp"
#include "cuda/scopes.hpp"

#include <map>
#include <mutex>
#include <utility>

namespace sharded::detail {

std::size_t cuda_device_count() {
  int driver_version = 0;
  gpu::ignore(cudaDriverGetVersion(&driver_version));
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (driver_version == 0 || status == cudaErrorNoDevice || status == cudaErrorStubLibrary) {
    gpu::ignore(status);
    return 0;
  }
  gpu::check(status, "place_group", "finding the GPUs (SHARDED_BACKEND=sim does without them)");
  return static_cast<std::size_t>(count);
}

int cuda_current_device() {
  int device = 0;
  gpu::check(cudaGetDevice(&device), "place_group", "cudaGetDevice");
  return device;
}

namespace gpu {

void require_device(int device) {
  const std::size_t count = cuda_device_count();
  if (device < 0 || std::cmp_greater_equal(device, count)) {
    refuse("place_group", "there is no device ", device, "; this machine has ", count,
           ", numbered from 0");
  }
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device), "place_group",
        "cudaDeviceGetAttribute");
  if (major < 8) {
    fail(error_code::unsupported, "place_group", "device ", device, " has compute capability ",
         major, ".x, and 8.0 or later is needed; use another device or SHARDED_BACKEND=sim");
  }
}

CUdevice device_handle(int device) {
  CUdevice handle = 0;
  check(driver().device_get(&handle, device), "place_group", "cuDeviceGet");
  return handle;
}

CUcontext primary_context(int device) {
  static std::mutex mutex;
  static std::map<int, CUcontext> retained;
  const std::scoped_lock lock(mutex);
  CUcontext& context = retained[device];
  if (context == nullptr) {
    check(driver().primary_retain(&context, device_handle(device)), "place_group",
          "cuDevicePrimaryCtxRetain");
  }
  return context;
}

std::string device_name(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "place_group", "cudaGetDeviceProperties");
  return static_cast<const char*>(properties.name);
}

CUdevResource device_sms(int device) {
  CUdevResource sms{};
  check(driver().device_resource(device_handle(device), &sms, CU_DEV_RESOURCE_TYPE_SM),
        "place_group", "cuDeviceGetDevResource");
  return sms;
}

void enable_peer_access(int device, int peer) {
  int possible = 0;
  check(cudaDeviceCanAccessPeer(&possible, device, peer), "place_group", "cudaDeviceCanAccessPeer");
  if (possible == 0) {
    fail(error_code::unsupported, "place_group", "device ", device,
         " cannot reach the memory of device ", peer, "; put them in separate groups");
  }
  const context_scope scope(primary_context(device));
  const cudaError_t status = cudaDeviceEnablePeerAccess(peer, 0);
  ignore(status);
  if (status != cudaErrorPeerAccessAlreadyEnabled) {
    check(status, "place_group", "cudaDeviceEnablePeerAccess");
  }
}

}  // namespace gpu
}  // namespace sharded::detail
