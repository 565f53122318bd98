#pragma once

#include "sparse/engine.hpp"

#include <cstddef>
#include <memory>
#include <optional>

namespace sharded::detail::native {

// Both plan a shard on its GPU place, and block. Precompiled for float and double.

/// For a product whose shape is a vector. It plans for the GPU's own L2 cache unless given a size.
template <sparse_value T>
[[nodiscard]] std::unique_ptr<product_plan<T>> make_gpu_plan(const plan_request& request,
                                                             std::optional<std::size_t> l2_bytes);

/// For any other.
template <sparse_value T>
[[nodiscard]] std::unique_ptr<product_plan<T>> make_block_plan(const plan_request& request);

}  // namespace sharded::detail::native
