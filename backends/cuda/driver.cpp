#include "cuda/driver.hpp"

#include <sharded/detail/core/checks.hpp>

#include "runtime/backend.hpp"

#include <optional>

namespace sharded::detail::gpu {
namespace {

template <class Function>
void load(Function& function, const char* symbol, unsigned version) {
  function = reinterpret_cast<Function>(find_entry(symbol, version));
}

driver_api load_driver() {
  driver_api api{};
  load(api.error_string, "cuGetErrorString", 6000);
  load(api.device_get, "cuDeviceGet", 2000);
  load(api.primary_retain, "cuDevicePrimaryCtxRetain", 7000);
  load(api.context_current, "cuCtxGetCurrent", 4000);
  load(api.context_push, "cuCtxPushCurrent", 4000);
  load(api.context_pop, "cuCtxPopCurrent", 4000);
  load(api.device_resource, "cuDeviceGetDevResource", 12040);
  load(api.split_by_count, "cuDevSmResourceSplitByCount", 12040);
  load(api.describe_resources, "cuDevResourceGenerateDesc", 12040);
  load(api.green_create, "cuGreenCtxCreate", 12040);
  load(api.green_destroy, "cuGreenCtxDestroy", 12040);
  load(api.green_resource, "cuGreenCtxGetDevResource", 12040);
  load(api.green_stream_create, "cuGreenCtxStreamCreate", 12050);
  load(api.context_from_green, "cuCtxFromGreenCtx", 12040);
  load(api.granularity, "cuMemGetAllocationGranularity", 10020);
  load(api.address_reserve, "cuMemAddressReserve", 10020);
  load(api.address_free, "cuMemAddressFree", 10020);
  load(api.memory_create, "cuMemCreate", 10020);
  load(api.memory_release, "cuMemRelease", 10020);
  load(api.map, "cuMemMap", 10020);
  load(api.unmap, "cuMemUnmap", 10020);
  load(api.set_access, "cuMemSetAccess", 10020);
  load(api.pointer_attribute, "cuPointerGetAttribute", 4000);
  return api;
}

[[noreturn]] void out_of_memory(std::string_view call, std::string_view step) {
  fail(error_code::out_of_memory, call, "the GPU is out of memory in ", step,
       "; free something or use a smaller problem");
}

std::optional<capture_error_kind> capture_kind_of(cudaError_t status) noexcept {
  switch (status) {
    case cudaErrorStreamCaptureUnsupported:
    case cudaErrorStreamCaptureImplicit:
      return capture_error_kind::forbidden_call;
    case cudaErrorStreamCaptureInvalidated:
      return capture_error_kind::invalidated;
    case cudaErrorStreamCaptureMerge:
      return capture_error_kind::merged;
    case cudaErrorStreamCaptureUnmatched:
      return capture_error_kind::unmatched;
    case cudaErrorStreamCaptureUnjoined:
      return capture_error_kind::unjoined;
    case cudaErrorStreamCaptureIsolation:
      return capture_error_kind::isolation;
    case cudaErrorCapturedEvent:
      return capture_error_kind::captured_event;
    case cudaErrorStreamCaptureWrongThread:
      return capture_error_kind::wrong_thread;
    default:
      return std::nullopt;
  }
}

}  // namespace

void* find_entry(const char* symbol, unsigned version) {
  void* entry = nullptr;
  ignore(cudaGetDriverEntryPointByVersion(symbol, &entry, version, cudaEnableDefault, nullptr));
  if (entry == nullptr) {
    fail(error_code::unsupported, "place_group", "the CUDA driver lacks ", symbol,
         "; install one for CUDA ", version / 1000, '.', version % 1000 / 10, " or later");
  }
  return entry;
}

const driver_api& driver() {
  static const driver_api api = load_driver();
  return api;
}

void check(cudaError_t status, std::string_view call, std::string_view step) {
  if (status == cudaSuccess) {
    return;
  }
  ignore(status);
  if (status == cudaErrorMemoryAllocation) {
    out_of_memory(call, step);
  }
  if (const std::optional<capture_error_kind> kind = capture_kind_of(status)) {
    fail_in_backend(*kind, call);
  }
  fail(error_code::backend_failure, call, step, " failed with ", cudaGetErrorName(status), ": ",
       cudaGetErrorString(status));
}

void check(CUresult status, std::string_view call, std::string_view step) {
  if (status == CUDA_SUCCESS) {
    return;
  }
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    out_of_memory(call, step);
  }
  const char* text = nullptr;
  driver().error_string(status, &text);
  fail(error_code::backend_failure, call, step, " failed with driver error ",
       static_cast<int>(status), ": ", text != nullptr ? text : "unknown");
}

void ignore(cudaError_t status) noexcept {
  if (status != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
  }
}

}  // namespace sharded::detail::gpu
