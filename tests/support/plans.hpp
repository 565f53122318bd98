#pragma once

#include <sharded/sparse/spmv.hpp>

#include "sparse/product.hpp"

#include <cstddef>
#include <optional>

namespace sharded::test {

/// What an SpMV moves besides its values, x and y. It shows how the matrix was planned.
template <sparse_value T>
[[nodiscard]] std::size_t overhead_bytes(const place_group& group, const sharded_csr<T>& matrix,
                                         sparse_engine engine = native_engine()) {
  const auto x = sharded_array<T>::allocate_contiguous(group, matrix.cols());
  sharded_array<T> y = matrix.make_row_partitioned();
  const detail::product<T> planned(
      group, detail::internals::state(matrix),
      {dense_input<T>(x), dense_output<T>(y), std::nullopt, T{1}, T{0}, engine},
      {.label = "overhead_bytes"});
  return planned.overhead_bytes();
}

}  // namespace sharded::test
