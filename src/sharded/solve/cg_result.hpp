#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace sharded {

/// Why a solve ended.
enum class stop_reason : std::uint8_t {
  converged,                  ///< The true residual meets the tolerance.
  zero_rhs,                   ///< b is zero, and so x has been set to zero. That is converged too.
  max_iterations,             ///< The limit was reached first.
  stagnation,                 ///< Rounding keeps the true residual above the tolerance.
  zero_diagonal,              ///< Jacobi met a diagonal entry that is zero or is not stored.
  indefinite,                 ///< The matrix is not positive definite.
  indefinite_preconditioner,  ///< The preconditioner is not, or r·z underflowed.
  non_finite,                 ///< An operand holds a NaN or an infinity, or a value overflowed.
};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(stop_reason reason) noexcept;

struct cg_result {
  stop_reason reason = stop_reason::max_iterations;
  std::size_t iterations = 0;
  /// How often the recurrence claimed a residual that x did not have, and began again from x.
  std::size_t restarts = 0;
  /// |b - A x| / |b| in the 2-norm, recomputed from the x that is returned. With b zero, |A x|.
  double relative_residual = 0;
  /// The recurrence's relative residual at the start and after each iteration.
  std::vector<double> history{};

  /// True only if `relative_residual` meets the tolerance.
  [[nodiscard]] bool converged() const noexcept {
    return reason == stop_reason::converged || reason == stop_reason::zero_rhs;
  }

  friend bool operator==(const cg_result&, const cg_result&) = default;
};

}  // namespace sharded
