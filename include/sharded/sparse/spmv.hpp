#pragma once

#include <sharded/sparse/operands.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <concepts>
#include <cstddef>
#include <type_traits>

namespace sharded {

/// Computes y = alpha A x + beta y, each shard on its own stream. If beta is zero, the old y is
/// ignored; it may be uninitialized unless beta is a `device_scalar`. x and y must not overlap.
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

/// Computes C = alpha A B + beta C, for row-major B and C of `n_cols` columns. It follows the rules
/// of `spmv`, with one plan per width. With the native engine, each column of C is bitwise equal to
/// `spmv` of that column of B.
///
/// With one leading dimension for both, B and C may be different columns of the same array.
template <sparse_value T>
void spmm(located<place_group> group, const sharded_csr<T>& matrix,
          std::type_identity_t<dense_input<T>> B, std::type_identity_t<dense_output<T>> C,
          std::size_t n_cols, std::type_identity_t<coefficient<T>> alpha = T{1},
          std::type_identity_t<coefficient<T>> beta = T{0}, sparse_engine engine = native_engine());

/// Deleted, so that leaving out `n_cols` does not pass alpha in its place.
template <sparse_value T, std::floating_point Alpha, class... Rest>
void spmm(located<place_group>, const sharded_csr<T>&, std::type_identity_t<dense_input<T>>,
          std::type_identity_t<dense_output<T>>, Alpha, const Rest&...) = delete;

/// Makes the plans and the scratch memory that `spmm` needs for these arguments. Blocks.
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
