#pragma once

#include <sharded/places/call.hpp>
#include <sharded/sparse/operands.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <cstdint>
#include <type_traits>

// What preconditioners and equilibration need of a matrix. The vectors are operands as a product's
// are. The results are bitwise reproducible for any split and backend. All are precompiled.
namespace sharded {

/// The norm that `row_norms` computes.
enum class norm_kind : std::uint8_t {
  one,       ///< The sum of the magnitudes.
  two,       ///< The root of the sum of the squares, over the whole range of the type.
  infinity,  ///< The largest magnitude.
};

/// `out[r]` = the entry of row r in column r, or the sum of them if it is stored more than once,
/// or zero. `out` has an element for each row, whatever the matrix's shape.
template <sparse_value T>
void diagonal(located<place_group> group, const sharded_csr<T>& matrix,
              std::type_identity_t<dense_output<T>> out, blocking mode = blocking::yes);

/// `out[r]` = the norm of row r: zero if it has no entries, and NaN if one is NaN. Entries that
/// repeat a column are added up first, in stored order.
template <sparse_value T>
void row_norms(located<place_group> group, const sharded_csr<T>& matrix,
               std::type_identity_t<dense_output<T>> out, norm_kind kind = norm_kind::two,
               blocking mode = blocking::yes);

/// Multiplies each entry by `factors[its row]`, in place. Plans stay valid.
template <sparse_value T>
void scale_rows(located<place_group> group, sharded_csr<T>& matrix,
                std::type_identity_t<dense_input<T>> factors, blocking mode = blocking::yes);

/// Multiplies each entry by `factors[its column]`, in place. Plans stay valid. After
/// `drop_plans` it blocks once to check the column indices, unless planning has done so.
template <sparse_value T>
void scale_columns(located<place_group> group, sharded_csr<T>& matrix,
                   std::type_identity_t<dense_input<T>> factors, blocking mode = blocking::yes);

}  // namespace sharded
