#pragma once

#include "cusparse/known_faults.hpp"
#include "sparse/engine.hpp"

#include <cstddef>

// What the engine does about the known faults. It needs no CUDA.
namespace sharded::detail::vendor {

struct shard_size {
  std::size_t rows;
  std::size_t cols;
  std::size_t nnz;
};

/// Whether cuSPARSE is known to get this product right. The native kernels take the others.
[[nodiscard]] inline bool within_its_reach(const shard_size& shard, const product_shape& shape,
                                           const known_faults& faults) noexcept {
  // NVIDIA does not say how many columns are too many. This is the most blocks in a grid's y.
  constexpr std::size_t widest = 65535;
  // Nor how near to 2^31 nonzeros is too near.
  constexpr std::size_t fullest = std::size_t{3} << 29U;
  if (shard.nnz == 0) {
    return false;  // It says nothing about null arrays.
  }
  if (shape.width == 1 && !shape.is_vector()) {
    return false;  // It may hand one column to its SpMV, which has no strides.
  }
  if (shard.nnz > fullest && faults.fails_near_index_limit) {
    return false;
  }
  if (shape.width == 1 && faults.spmv_fails_when_thin) {
    return shard.rows != 1 && shard.cols != 1;
  }
  return shape.width <= widest || !faults.spmm_fails_when_wide;
}

/// In bytes, as `engine::alignment` gives it.
[[nodiscard]] inline std::size_t operand_alignment(const product_shape& shape,
                                                   const known_faults& faults) noexcept {
  const bool needed = shape.is_vector() ? faults.spmv_needs_alignment : faults.spmm_needs_alignment;
  return needed ? safe_alignment : 1;
}

}  // namespace sharded::detail::vendor
