#pragma once

#include <sharded/array/device_scalar.hpp>
#include <sharded/places/call.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <type_traits>

// New matrices from others. They are built on the places, and in one process only sizes visit the
// host. Each row's columns ascend, and entries that come to zero are kept. The operands may have
// any splits, and the bits do not depend on them. All are precompiled.
//
// All but `sum_duplicates` also take matrices that are spread over processes. They are then
// collective, and a refresh blocks and takes as long as the first call.
namespace sharded {

/// The same matrix with each row sorted, and the entries that repeat a column added up in stored
/// order. It is `from_triplets` of the stored entries, so its `set_values` takes one value for each
/// of them. Blocks.
template <sparse_value T>
[[nodiscard]] sharded_csr<T> sum_duplicates(located<place_group> group,
                                            const sharded_csr<T>& matrix,
                                            const csr_options& options = {});

/// The product A B. Each entry is the sum of its rounded terms by ascending k, from zero. An
/// operand whose rows do not ascend goes through `sum_duplicates` first. Blocks.
template <sparse_value T>
[[nodiscard]] sharded_csr<T> spgemm(located<place_group> group, const sharded_csr<T>& A,
                                    const sharded_csr<T>& B, const csr_options& options = {});

/// Computes C, which `spgemm` made from A and B, from their present values. Plans stay valid, and
/// it allocates nothing. After A or B has been split anew, the next call blocks. It is refused once
/// `drop_plans` has been called on any of the three, as the indices may have changed.
template <sparse_value T>
void refresh_spgemm(located<place_group> group, const sharded_csr<T>& A, const sharded_csr<T>& B,
                    sharded_csr<T>& C, blocking mode = blocking::yes);

/// `alpha * A + beta * B`, with the entries of both and each step rounded. Blocks.
template <sparse_value T>
[[nodiscard]] sharded_csr<T> add(located<place_group> group,
                                 std::type_identity_t<coefficient<T>> alpha,
                                 const sharded_csr<T>& A, std::type_identity_t<coefficient<T>> beta,
                                 const sharded_csr<T>& B, const csr_options& options = {});

/// As `refresh_spgemm`, for a matrix that `add` made. The coefficients may be new too.
template <sparse_value T>
void refresh_add(located<place_group> group, std::type_identity_t<coefficient<T>> alpha,
                 const sharded_csr<T>& A, std::type_identity_t<coefficient<T>> beta,
                 const sharded_csr<T>& B, sharded_csr<T>& sum, blocking mode = blocking::yes);

}  // namespace sharded
