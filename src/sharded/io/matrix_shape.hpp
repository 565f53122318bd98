#pragma once

#include <cstddef>

namespace sharded {

struct matrix_shape {
  std::size_t rows = 0;
  std::size_t cols = 0;

  friend bool operator==(const matrix_shape&, const matrix_shape&) = default;
};

}  // namespace sharded
