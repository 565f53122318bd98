#pragma once

#include <sharded/sparse/operands.hpp>
#include <sharded/sparse/sharded_csr.hpp>
#include <sharded/sparse/sparse_engine.hpp>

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

}  // namespace sharded
