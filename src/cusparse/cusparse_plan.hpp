#pragma once

#include "cusparse/descriptors.hpp"
#include "sparse/engine.hpp"

#include <cstddef>
#include <memory>

namespace sharded::detail::vendor {

/// Describes and preprocesses a shard that has entries. Blocks.
template <sparse_value T>
[[nodiscard]] std::unique_ptr<product_plan<T>> make_cusparse_plan(const plan_request& request,
                                                                  algorithms chosen);

}  // namespace sharded::detail::vendor
