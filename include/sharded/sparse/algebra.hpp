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

/// Returns a copy with each row sorted by column, and repeated entries added up in stored order.
/// `set_values` on the copy takes one value per stored entry of the original. Blocks.
template <sparse_value T>
[[nodiscard]] sharded_csr<T> sum_duplicates(located<place_group> group,
                                            const sharded_csr<T>& matrix,
                                            const csr_options& options = {});

/// Returns the sparse product A B, with sorted rows. Each entry is summed by ascending k, so it is
/// bitwise reproducible. An operand with unsorted rows goes through `sum_duplicates` first. Blocks.
/// It is collective if the operands are spread over processes.
template <sparse_value T>
[[nodiscard]] sharded_csr<T> spgemm(located<place_group> group, const sharded_csr<T>& A,
                                    const sharded_csr<T>& B, const csr_options& options = {});

/// Recomputes the values of C, which `spgemm` made from A and B, from their current values. Plans
/// stay valid, and it allocates nothing. The first call after A or B has been repartitioned blocks.
/// It throws once `drop_plans` has been called on any of the three, as the indices may have
/// changed.
template <sparse_value T>
void refresh_spgemm(located<place_group> group, const sharded_csr<T>& A, const sharded_csr<T>& B,
                    sharded_csr<T>& C, blocking mode = blocking::yes);

/// Returns `alpha * A + beta * B`, whose pattern is the union of theirs. Each step is rounded, with
/// no fused multiply-add. Blocks. It is collective if the operands are spread over processes.
template <sparse_value T>
[[nodiscard]] sharded_csr<T> add(located<place_group> group,
                                 std::type_identity_t<coefficient<T>> alpha,
                                 const sharded_csr<T>& A, std::type_identity_t<coefficient<T>> beta,
                                 const sharded_csr<T>& B, const csr_options& options = {});

/// Recomputes the values of `sum`, which `add` made from A and B, under the rules of
/// `refresh_spgemm`. The coefficients may be new too.
template <sparse_value T>
void refresh_add(located<place_group> group, std::type_identity_t<coefficient<T>> alpha,
                 const sharded_csr<T>& A, std::type_identity_t<coefficient<T>> beta,
                 const sharded_csr<T>& B, sharded_csr<T>& sum, blocking mode = blocking::yes);

}  // namespace sharded
