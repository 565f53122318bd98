#pragma once

#include <sharded/amg/options.hpp>
#include <sharded/solve/linear_operator.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

namespace sharded {

enum class solver_method : std::uint8_t {
  automatic,  ///< Chosen from the matrix, and changed if the choice proves wrong.
  cg,         ///< For a symmetric definite matrix.
  minres,     ///< For a symmetric matrix.
  gmres,
  bicgstab,
};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(solver_method method) noexcept;

enum class preconditioner_kind : std::uint8_t {
  none,
  /// Multiplies by the reciprocal of the diagonal. MINRES takes its magnitudes. All methods but CG
  /// replace a zero by a measure of the rest of its row.
  jacobi,
  amg,  ///< The solver builds an `amg` for the matrix, and again if its values change.
  /// For `solve` and `linear_solver`, multigrid where it pays, and Jacobi if that fails. For the
  /// calls that are named for a method it is Jacobi.
  automatic,
};

[[nodiscard]] constexpr std::string_view to_string(preconditioner_kind kind) noexcept {
  constexpr std::array<std::string_view, 4> names{"none", "jacobi", "amg", "automatic"};
  return names[static_cast<std::size_t>(kind)];
}

/// Which residuals must meet the tolerance.
enum class residual_norm : std::uint8_t {
  /// The plain one, and the one with each equation divided by its diagonal entry. A few huge
  /// equations, such as those that hold boundary values by a penalty, then cannot hide the rest.
  both,
  plain,  ///< |b - A x| / |b| alone.
};

[[nodiscard]] constexpr std::string_view to_string(residual_norm norm) noexcept {
  return norm == residual_norm::both ? "both" : "plain";
}

/// Where GMRES applies a preconditioner M.
enum class preconditioner_side : std::uint8_t {
  right,  ///< It minimizes the residual r.
  left,   ///< It minimizes M r, and its history is |M r| / |b|. The tolerance is still on r.
};

/// What `on_iteration` is told.
template <sparse_value T>
struct iteration_report {
  std::size_t iterations;
  double relative_residual;  ///< As in the history.
  /// Valid during the call. GMRES forms x only at the end of a cycle, so within one this is null.
  const sharded_array<T>* x;
};

/// Writes z = M r, where M is near the inverse of the matrix, and for CG and MINRES symmetric and
/// definite. It is called as a `linear_operator`'s function is, but across processes it gets each
/// one's own part of r and z. It may run for up to two blocks after the stop.
template <sparse_value T>
using preconditioner_function = operator_function<T>;

/// The most iterations that one graph holds.
inline constexpr std::size_t max_block_length = 1024;
/// The most iterations of GMRES between two restarts.
inline constexpr std::size_t max_restart = 4096;

/// The options of every solver. One that a method has no use for is refused.
template <sparse_value T>
struct solve_options {
  /// On the relative residuals that `norm` names. Finite and not negative.
  double tolerance = std::same_as<T, float> ? 1e-4 : 1e-8;
  /// By default ten per row, and at least 1,000.
  std::optional<std::size_t> max_iterations{};
  std::variant<preconditioner_kind, preconditioner_function<T>, linear_operator<T>> preconditioner =
      preconditioner_kind::automatic;
  /// For a system that is given as a matrix.
  sparse_engine engine = native_engine();
  /// The iterations in one graph, which changes no result. By default 16, or down to 4 for a large
  /// matrix.
  std::optional<std::size_t> block_length{};
  /// Called after each block that did not stop, with the recurrence's residual. What it throws
  /// ends the solve, and x is then as it was.
  std::function<void(std::size_t iterations, double relative_residual)> on_progress{};
  /// The solve has also converged once |b - A x| is below this. Finite and not negative.
  double absolute_tolerance = 0;
  residual_norm norm = residual_norm::both;
  /// The iterations of GMRES between two restarts, each of which keeps a vector. By default 30, or
  /// more for a small system if GMRES was chosen automatically.
  std::optional<std::size_t> restart{};
  /// Lets the preconditioner of GMRES differ from one call to the next, for twice the vectors.
  bool flexible = false;
  /// For `solve` and `linear_solver`.
  solver_method method = solver_method::automatic;
  /// For the multigrid that the solver builds. `solve` takes any such option as a wish for it.
  amg_options<T> multigrid{};
  /// Called after every iteration, which makes the host wait for each. What it throws ends the
  /// solve, and x is then as it was.
  std::function<void(const iteration_report<T>&)> on_iteration{};
  /// The left needs GMRES that is not flexible, the plain norm, and a preconditioner that is
  /// neither Jacobi nor automatic.
  preconditioner_side side = preconditioner_side::right;
  /// GMRES goes on however little its cycles gain, and a solve that reaches the limit of iterations
  /// returns its last x instead of its best.
  bool runs_to_limit = false;
};

template <sparse_value T>
using cg_options = solve_options<T>;
template <sparse_value T>
using minres_options = solve_options<T>;
template <sparse_value T>
using gmres_options = solve_options<T>;
template <sparse_value T>
using bicgstab_options = solve_options<T>;

/// Why a solve ended.
enum class stop_reason : std::uint8_t {
  converged,       ///< The true residual meets the tolerance.
  zero_rhs,        ///< b is zero, and so x has been set to zero. That is converged too.
  max_iterations,  ///< The limit was reached first.
  /// The tolerance cannot be reached: because of rounding, because the matrix is singular and b is
  /// not in its range, or because the residual of a method other than CG has stopped falling.
  stagnation,
  /// Jacobi met a zero on the diagonal in an equation other than 0 = 0. For a method other than CG
  /// the whole row is zero, so there is no solution.
  zero_diagonal,
  indefinite,                 ///< The matrix is neither positive nor negative definite.
  indefinite_preconditioner,  ///< The preconditioner is neither.
  non_finite,                 ///< An operand holds a NaN or an infinity, or a value overflowed.
  // The rest are BiCGSTAB's. It reports a breakdown once restarts have not helped.
  rho_breakdown,    ///< The residual is orthogonal to the shadow residual.
  alpha_breakdown,  ///< So is the product with the search direction.
  omega_breakdown,  ///< The stabilizing step is zero, as with a skew-symmetric matrix.
  divergence,       ///< The residual has grown by the reciprocal of epsilon.
};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(stop_reason reason) noexcept;

/// A method that `solve` gave up.
struct failed_attempt {
  solver_method method;
  stop_reason reason;
  std::size_t iterations;
  bool used_multigrid = false;

  friend bool operator==(const failed_attempt&, const failed_attempt&) = default;
};

struct solve_result {
  stop_reason reason = stop_reason::max_iterations;
  std::size_t iterations = 0;
  /// How often the method began again from x: after a cycle of GMRES, after a breakdown, or when
  /// the recurrence claimed a residual that x did not have.
  std::size_t restarts = 0;
  /// |b - A x| / |b| in the 2-norm, recomputed from the x that is returned. With b zero, |A x|.
  double relative_residual = 0;
  /// The recurrence's relative residual at the start and after each iteration. With both norms,
  /// GMRES gives a bound on the greater.
  std::vector<double> history{};
  /// As `relative_residual`, with each equation divided by its diagonal entry.
  double scaled_residual = 0;
  /// The least tolerance that x meets.
  double attained_tolerance = 0;
  /// The iteration that gave x: the last, unless the solve failed and an earlier x was better.
  std::size_t returned_iteration = 0;
  solver_method method = solver_method::cg;  ///< The last that ran.
  /// Those before it, whose iterations the other fields include.
  std::vector<failed_attempt> failed_attempts{};
  /// The hierarchy that the solver built, if it built one, and whether the last method used it.
  std::optional<amg_summary> multigrid{};
  bool used_multigrid = false;

  /// True only if x meets the tolerance or the absolute tolerance.
  [[nodiscard]] bool converged() const noexcept {
    return reason == stop_reason::converged || reason == stop_reason::zero_rhs;
  }

  friend bool operator==(const solve_result&, const solve_result&) = default;
};

using cg_result = solve_result;
using minres_result = solve_result;
using gmres_result = solve_result;
using bicgstab_result = solve_result;

}  // namespace sharded
