#pragma once

#include <sharded/solve/linear_operator.hpp>

#include <cstddef>
#include <cstdint>

// What a solver learns of an operator from its diagonal and from a few products. The calls block,
// and overwrite r, p and q.
namespace sharded::detail {

/// The vectors that the driver, the criterion and the method share.
template <sparse_value T>
struct krylov_vectors {
  sharded_array<T> x;
  sharded_array<T> r;
  sharded_array<T> p;  ///< What a product reads.
  sharded_array<T> q;  ///< What it writes.
  /// Where the diagonal is zero, this holds the largest of its other elements.
  sharded_array<T> inverse_diagonal;
};

inline constexpr double tiny_share = 1e-8;
/// A row is as large as its greatest element in this many probes.
inline constexpr std::uint64_t size_probes = 3;

/// What stands in for a zero on the diagonal, in a row that has other entries.
enum class zero_diagonal_rule : std::uint8_t {
  none,      ///< It is a defect.
  row_size,  ///< About the 2-norm of the row.
  // These two also stand in for an entry under `tiny_share` of its row, such as a regularization.
  row_size_also_for_tiny,
  /// About the diagonal of the Schur complement, as suits the constraints of a saddle-point system.
  schur,
};

template <sparse_value T>
struct diagonal_summary {
  bool mixed_signs = false;
  bool zero = false;  ///< Is left in an equation other than 0 = 0.
  bool replaced_tiny = false;
  T largest = 0;  ///< In magnitude.
  T spread = 0;   ///< That over the least that is not zero.
};

/// Fills the inverse diagonal. An operator that has no diagonal gets the sizes of its rows, from
/// that many products, or with none ones.
template <sparse_value T>
[[nodiscard]] diagonal_summary<T> invert_diagonal(
    located<place_group> group, const linear_operator<T>& A, const sharded_array<T>& b,
    krylov_vectors<T>& vectors, zero_diagonal_rule rule, std::uint64_t probes = size_probes);

enum class operator_role : std::uint8_t { system, preconditioner };

/// Whether u·Av and v·Au differ by no more than the rounding of an assembly. The inverse diagonal
/// scales u and v, so that a few huge equations cannot hide the rest.
template <sparse_value T>
[[nodiscard]] bool is_symmetric(located<place_group> group, const linear_operator<T>& A,
                                operator_role role, krylov_vectors<T>& vectors);

struct row_sum_summary {
  std::size_t nearly_zero;  ///< The rows whose sum is under a hundredth of their diagonal.
  bool has_both_signs;      ///< On the diagonal.
  bool are_finite;
};

/// For an operator that has a diagonal. It also overwrites the inverse diagonal.
template <sparse_value T>
[[nodiscard]] row_sum_summary summarize_row_sums(located<place_group> group,
                                                 const linear_operator<T>& A,
                                                 krylov_vectors<T>& vectors);

/// A hash of one product, which changes with any value that is not lost in its rounding.
template <sparse_value T>
[[nodiscard]] std::uint64_t digest_of_values(located<place_group> group,
                                             const linear_operator<T>& A,
                                             krylov_vectors<T>& vectors);

}  // namespace sharded::detail
