#pragma once

#include <sharded/sparse/engine.hpp>

#include <memory>

namespace sharded::detail::native {

// Both plan a shard on its GPU place, and block. Precompiled for float and double.

/// For a product whose shape is a vector.
template <sparse_value T>
[[nodiscard]] std::unique_ptr<product_plan<T>> make_gpu_plan(const plan_request& request);

/// For any other.
template <sparse_value T>
[[nodiscard]] std::unique_ptr<product_plan<T>> make_block_plan(const plan_request& request);

}  // namespace sharded::detail::native
