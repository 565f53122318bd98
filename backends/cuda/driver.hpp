#pragma once

#include "runtime/backend.hpp"
#include "runtime/cuda/relaxed_scope.hpp"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <string_view>

// How the backend calls CUDA: the driver's entry points, the checks of a status, and the scopes
// that a call runs in.
namespace sharded::detail::gpu {

/// The driver calls that the runtime has no equivalent of. They are looked up rather than linked,
/// so a CUDA build starts on a machine without a driver.
struct driver_api {
  PFN_cuGetErrorString_v6000 error_string;
  PFN_cuDeviceGet_v2000 device_get;
  PFN_cuDevicePrimaryCtxRetain_v7000 primary_retain;
  PFN_cuCtxGetCurrent_v4000 context_current;
  PFN_cuCtxPushCurrent_v4000 context_push;
  PFN_cuCtxPopCurrent_v4000 context_pop;
  PFN_cuDeviceGetDevResource_v12040 device_resource;
  PFN_cuDevSmResourceSplitByCount_v12040 split_by_count;
  PFN_cuDevResourceGenerateDesc_v12040 describe_resources;
  PFN_cuGreenCtxCreate_v12040 green_create;
  PFN_cuGreenCtxDestroy_v12040 green_destroy;
  PFN_cuGreenCtxGetDevResource_v12040 green_resource;
  PFN_cuGreenCtxStreamCreate_v12050 green_stream_create;
  PFN_cuCtxFromGreenCtx_v12040 context_from_green;
  PFN_cuMemGetAllocationGranularity_v10020 granularity;
  PFN_cuMemAddressReserve_v10020 address_reserve;
  PFN_cuMemAddressFree_v10020 address_free;
  PFN_cuMemCreate_v10020 memory_create;
  PFN_cuMemRelease_v10020 memory_release;
  PFN_cuMemMap_v10020 map;
  PFN_cuMemUnmap_v10020 unmap;
  PFN_cuMemSetAccess_v10020 set_access;
  PFN_cuPointerGetAttribute_v4000 pointer_attribute;
};

/// Throws `error_code::unsupported` if the driver is too old.
[[nodiscard]] const driver_api& driver();

/// One driver call, in the signature that it had in `version`.
[[nodiscard]] void* find_entry(const char* symbol, unsigned version);

/// Throws unless the status is success, naming the public `call` and the CUDA `step`.
void check(cudaError_t status, std::string_view call, std::string_view step);
void check(CUresult status, std::string_view call, std::string_view step);

/// For clean-up, which cannot fail usefully: keeps the status from surfacing in a later call.
void ignore(cudaError_t status) noexcept;

/// Makes a context current, and then puts the caller's back. `cudaSetDevice` could not: it would
/// replace a green context of the caller's with the primary one.
class context_scope final : public handle {
 public:
  explicit context_scope(CUcontext context) noexcept : api_(&driver()) {
    CUcontext current = nullptr;
    api_->context_current(&current);
    pushed_ = current != context && api_->context_push(context) == CUDA_SUCCESS;
  }

  ~context_scope() override {
    if (pushed_) {
      CUcontext popped = nullptr;
      api_->context_pop(&popped);
    }
  }

 private:
  const driver_api* api_;
  bool pushed_ = false;
};

/// Also relaxes the capture mode, for the calls that a capture forbids.
class unsafe_call_scope {
 public:
  explicit unsafe_call_scope(CUcontext context) noexcept : context_(context) {}

 private:
  context_scope context_;
  relaxed_scope relaxed_;
};

}  // namespace sharded::detail::gpu
