#pragma once

#include "sparse/engine.hpp"

#include <memory>

namespace sharded::detail::native {

/// The simulator's plan of a shard: what its clock charges, and enough about the indices to notice
/// that they have changed. Blocks.
template <sparse_value T>
[[nodiscard]] std::unique_ptr<product_plan<T>> make_host_plan(const plan_request& request);

}  // namespace sharded::detail::native
