#pragma once

#include "amg/scaling.hpp"

namespace sharded::detail::multigrid {

struct dense_inverse {
  sharded_array<double> entries;  ///< Column-major, on the first place.
  double noise;                   ///< The greatest of any pivot, as in `level::noise`.
};

/// Gauss-Jordan elimination with pivots on the diagonal. A pivot under `rounding` times its noise
/// is replaced by 1, so for a singular matrix the result solves every consistent system. Blocks.
[[nodiscard]] dense_inverse invert(const setup_call& call, const level& last, double rounding);

}  // namespace sharded::detail::multigrid
