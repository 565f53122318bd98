#include <cuda.h>

static_assert(CUDA_VERSION >= 13040, "SHARDED_NEWER_CUDA_HEADERS must be from CUDA 13.4 or later");
