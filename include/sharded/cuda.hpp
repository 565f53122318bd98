#pragma once

// Interop with the CUDA runtime and libcu++.
//
// A `cudaStream_t` needs nothing from here: `stream::native_handle` gives one out,
// `place_group::borrow_stream` takes one in, and every `any_stream` parameter accepts one.

#if !__has_include(<cuda_runtime_api.h>)
#error "<sharded/cuda.hpp> needs the CUDA toolkit's headers; build with SHARDED_ENABLE_CUDA"
#endif

#include <sharded/places/memory_resource.hpp>

// Before CCCL 3.1, libcu++ declares its memory resources only on request.
#if !defined(LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)
#define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#endif

#include <cuda/memory_resource>
#include <cuda_runtime_api.h>

#include <concepts>

namespace sharded {

static_assert(std::same_as<native_stream, cudaStream_t>);

/// Tells libcu++ that kernels can reach a place's memory.
constexpr void get_property(const place_memory_resource& /*resource*/,
                            ::cuda::mr::device_accessible /*property*/) noexcept {}

}  // namespace sharded
