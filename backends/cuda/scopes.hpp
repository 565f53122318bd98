#pragma once

#include "cuda/driver.hpp"
#include "runtime/backend.hpp"
#include "runtime/cuda/relaxed_scope.hpp"

namespace sharded::detail::gpu {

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

/// Both, for the calls that a capture forbids.
class unsafe_call_scope {
 public:
  explicit unsafe_call_scope(CUcontext context) noexcept : context_(context) {}

 private:
  context_scope context_;
  relaxed_scope relaxed_;
};

}  // namespace sharded::detail::gpu
