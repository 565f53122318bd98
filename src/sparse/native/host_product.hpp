#pragma once

#include "sparse/engine.hpp"
#include "sparse/native/row_sum.hpp"

#include <cstddef>
#include <type_traits>

// The host twin of the GPU kernels.
namespace sharded::detail::native {

/// The products of entries with one column of x. `Stride` is a number or a constant.
template <sparse_value T, class Stride>
struct row_products {
  const T* values;
  const std::int32_t* colinds;
  const T* x;
  [[no_unique_address]] Stride stride;

  T operator()(std::size_t k) const noexcept {
    return multiply_rounded(values[k], x[static_cast<std::size_t>(colinds[k]) * stride]);
  }
  [[nodiscard]] row_products from(std::size_t k) const noexcept {
    return {values + k, colinds + k, x, stride};
  }
};

template <sparse_value T, class Stride>
void multiply_column(const csr_view<T> matrix, const product_arguments<T> with, Stride x_stride,
                     Stride y_stride) noexcept {
  const row_products<T, Stride> all{matrix.values, matrix.colinds, with.x, x_stride};
  const T alpha = with.alpha.get();
  const T beta = with.beta.get();
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    T* const y = with.y + (row * y_stride);
    *y = scaled(row_sum(all, matrix.offsets, row), y, alpha, beta);
  }
}

template <sparse_value T>
void multiply_on_host(const csr_view<T>& matrix, const product_shape& shape,
                      product_arguments<T> with) noexcept {
  if (shape.is_vector()) {
    constexpr std::integral_constant<std::size_t, 1> adjacent;
    multiply_column(matrix, with, adjacent, adjacent);
    return;
  }
  for (std::size_t column = 0; column < shape.width; ++column) {
    multiply_column(matrix, with, shape.x_stride, shape.y_stride);
    ++with.y;
    with.x += with.x != nullptr ? 1 : 0;  // A shard with no entries is given no x.
  }
}

}  // namespace sharded::detail::native
