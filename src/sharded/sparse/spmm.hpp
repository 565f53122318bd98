#pragma once

#include <sharded/sparse/spmv.hpp>

#include <concepts>
#include <cstddef>
#include <type_traits>

namespace sharded {

/// C = alpha A B + beta C, for row-major B and C of `n_cols` columns. All that is said of `spmv`
/// holds, with a plan for each width. With the native engine, each column of C has the bits that
/// `spmv` gives for that column of B.
///
/// With one leading dimension for both, B and C may be different columns of the same array.
template <sparse_value T>
void spmm(located<place_group> group, const sharded_csr<T>& matrix,
          std::type_identity_t<dense_input<T>> B, std::type_identity_t<dense_output<T>> C,
          std::size_t n_cols, std::type_identity_t<coefficient<T>> alpha = T{1},
          std::type_identity_t<coefficient<T>> beta = T{0}, sparse_engine engine = native_engine());

/// `n_cols` was left out, and alpha would be taken for it.
template <sparse_value T, std::floating_point Alpha, class... Rest>
void spmm(located<place_group>, const sharded_csr<T>&, std::type_identity_t<dense_input<T>>,
          std::type_identity_t<dense_output<T>>, Alpha, const Rest&...) = delete;

/// What `prepare` is to `spmv`.
template <sparse_value T>
void prepare_spmm(located<place_group> group, const sharded_csr<T>& matrix,
                  std::type_identity_t<dense_input<T>> B, std::type_identity_t<dense_output<T>> C,
                  std::size_t n_cols, std::type_identity_t<coefficient<T>> alpha = T{1},
                  std::type_identity_t<coefficient<T>> beta = T{0},
                  sparse_engine engine = native_engine());

template <sparse_value T, std::floating_point Alpha, class... Rest>
void prepare_spmm(located<place_group>, const sharded_csr<T>&, std::type_identity_t<dense_input<T>>,
                  std::type_identity_t<dense_output<T>>, Alpha, const Rest&...) = delete;

}  // namespace sharded
