#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace sharded {

/// Why a solve ended.
enum class stop_reason : std::uint8_t {
  converged,       ///< The true residual meets the tolerance.
  zero_rhs,        ///< b is zero, and so x has been set to zero. That is converged too.
  max_iterations,  ///< The limit was reached first.
  /// The tolerance cannot be reached, because of rounding, or because the matrix is singular and
  /// b is not in its range.
  stagnation,
  zero_diagonal,              ///< Jacobi met a zero diagonal entry in an equation other than 0 = 0.
  indefinite,                 ///< The matrix is neither positive nor negative definite.
  indefinite_preconditioner,  ///< The preconditioner is neither.
  non_finite,                 ///< An operand holds a NaN or an infinity, or a value overflowed.
};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(stop_reason reason) noexcept;

struct solve_result {
  stop_reason reason = stop_reason::max_iterations;
  std::size_t iterations = 0;
  /// How often the recurrence claimed a residual that x did not have, and began again from x.
  std::size_t restarts = 0;
  /// |b - A x| / |b| in the 2-norm, recomputed from the x that is returned. With b zero, |A x|.
  double relative_residual = 0;
  /// The recurrence's relative residual at the start and after each iteration.
  std::vector<double> history{};
  /// As `relative_residual`, with each equation divided by its diagonal entry.
  double scaled_residual = 0;
  /// The least tolerance that x meets.
  double attained_tolerance = 0;
  /// The iteration that gave x: the last, unless the solve failed and an earlier x was much better.
  std::size_t returned_iteration = 0;

  /// True only if x meets the tolerance or the absolute tolerance.
  [[nodiscard]] bool converged() const noexcept {
    return reason == stop_reason::converged || reason == stop_reason::zero_rhs;
  }

  friend bool operator==(const solve_result&, const solve_result&) = default;
};

}  // namespace sharded
