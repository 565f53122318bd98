#include <sharded/comm/logical_device.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/places/group_state.hpp>

namespace sharded {

native_context place_device::context() const {
  native_context current = nullptr;
#if defined(__CUDACC__)
  if (group_->engine().kind() == backend_kind::cuda) {
    const auto active = group_->engine().activate(place_);
    void* entry = nullptr;
    if (cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", &entry, 4000, cudaEnableDefault,
                                         nullptr) != cudaSuccess ||
        entry == nullptr || reinterpret_cast<int (*)(native_context*)>(entry)(&current) != 0) {
      detail::fail(error_code::backend_failure, "context",
                   "the CUDA driver did not name the context of place ", place_);
    }
  }
#endif
  return current;
}

int place_device::underlying_device() const noexcept {
  return group_->engine().places()[place_].device;
}

}  // namespace sharded
