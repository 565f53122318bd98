#pragma once

#include <sharded/sparse/operands.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <concepts>
#include <cstddef>
#include <type_traits>

namespace sharded {

/// y = alpha A x + beta y, as one call for each shard on that shard's stream. With beta zero, what
/// y held is ignored, and if that zero is a number y need not have been written. x and y must not
/// overlap.
///
/// It only enqueues, except that an engine's first product with a matrix plans it, which blocks. A
/// contiguous or replicated x, and a y that is contiguous or from `make_row_partitioned`, are used
/// where they lie. Any other layout is copied through scratch memory that the matrix keeps.
template <sparse_value T>
void spmv(located<place_group> group, const sharded_csr<T>& matrix,
          std::type_identity_t<dense_input<T>> x, std::type_identity_t<dense_output<T>> y,
          std::type_identity_t<coefficient<T>> alpha = T{1},
          std::type_identity_t<coefficient<T>> beta = T{0}, sparse_engine engine = native_engine());

/// Makes the plans and the scratch memory that `spmv` needs for these arguments, so that it will
/// neither block nor allocate. It reads and writes no operand. Blocks.
template <sparse_value T>
void prepare(located<place_group> group, const sharded_csr<T>& matrix,
             std::type_identity_t<dense_input<T>> x, std::type_identity_t<dense_output<T>> y,
             std::type_identity_t<coefficient<T>> alpha = T{1},
             std::type_identity_t<coefficient<T>> beta = T{0},
             sparse_engine engine = native_engine());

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
