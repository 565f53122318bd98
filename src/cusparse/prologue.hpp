#pragma once

#include "sparse/engine.hpp"

#include <cstddef>

// Kernels that run just before a call of cuSPARSE.
namespace sharded::detail::vendor {

/// Stores alpha and beta side by side, since cuSPARSE cannot take one from the host and one from
/// the device.
template <sparse_value T>
void store_factors(const device_launch& at, const product_arguments<T>& with, T* pair);

/// Zeroes y if beta is zero, since cuSPARSE may then still multiply a NaN by it.
template <sparse_value T>
void clear_if_ignored(const device_launch& at, const product_arguments<T>& with, std::size_t rows,
                      const product_shape& shape);

}  // namespace sharded::detail::vendor
