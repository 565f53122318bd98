#pragma once

#include <sharded/sparse/operands.hpp>

#include "tests/support/matrices.hpp"

namespace sharded::test {

/// A drawn SpMM with full-mantissa operands, which may have gaps and start anywhere.
template <sparse_value T>
struct drawn_spmm {
  explicit drawn_spmm(columns order);

  /// C, after the product with a drawn split, drawn layouts and drawn kinds of operands.
  [[nodiscard]] std::vector<T> run(const place_group& group, sparse_engine engine) const;

  host_csr<T> matrix;
  std::size_t width;
  std::size_t ldb;
  std::size_t ldc;
  std::vector<T> b;
  std::vector<T> c;
  T alpha;
  T beta;
};

}  // namespace sharded::test
