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

/// The Krylov method of a solve.
enum class solver_method : std::uint8_t {
  automatic,  ///< Chosen from the matrix, and changed if the choice proves wrong.
  cg,         ///< For a symmetric definite matrix.
  minres,     ///< For a symmetric matrix.
  gmres,      ///< For any matrix.
  bicgstab,   ///< For any matrix, with less memory than GMRES.
};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(solver_method method) noexcept;

/// The built-in preconditioners.
enum class preconditioner_kind : std::uint8_t {
  none,
  /// Multiplies by the reciprocal of the diagonal. MINRES takes its magnitudes. All methods but CG
  /// replace a zero by a measure of the rest of its row.
  jacobi,
  amg,  ///< The solver builds an `amg` for the matrix, and again if its values change.
  /// `solve` and `linear_solver` use multigrid where it should be faster, and Jacobi otherwise or
  /// if multigrid fails. `cg`, `minres`, `gmres` and `bicgstab` use Jacobi.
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

/// The argument of `solve_options::on_iteration`.
template <sparse_value T>
struct iteration_report {
  std::size_t iterations;
  double relative_residual;  ///< As in the history.
  /// Valid during the call. GMRES forms x only at the end of a cycle, so within one this is null.
  const sharded_array<T>* x;
};

/// The limit of `solve_options::block_length`.
inline constexpr std::size_t max_block_length = 1024;
/// The most iterations of GMRES between two restarts.
inline constexpr std::size_t max_restart = 4096;

/// The options of every solver. Setting one that the method does not use throws.
template <sparse_value T>
struct solve_options {
  /// The solve has converged when the relative residuals that `norm` selects are within this. It
  /// must be finite and not negative.
  double tolerance = std::same_as<T, float> ? 1e-4 : 1e-8;
  /// The iteration limit. By default it is ten per row, and at least 1,000.
  std::optional<std::size_t> max_iterations{};
  /// A built-in preconditioner, or a function or an operator of your own, such as an `amg`.
  ///
  /// A function writes z = M r, where M approximates the inverse of the matrix. For CG and MINRES,
  /// M must be symmetric and definite. The function may be captured in a graph, like that of a
  /// `linear_operator`. Across processes it gets only this process's part of r and z. It may still
  /// run for up to two blocks of iterations after the solve has converged or failed.
  std::variant<preconditioner_kind, operator_function<T>, linear_operator<T>> preconditioner =
      preconditioner_kind::automatic;
  /// What multiplies by the system, if that is given as a matrix.
  sparse_engine engine = native_engine();
  /// How many iterations make a block, which is launched as one graph. It changes no result. By
  /// default it is 16, or down to 4 for a large matrix.
  std::optional<std::size_t> block_length{};
  /// Called after each block of iterations but the last, with the method's own estimate of the
  /// residual. If it throws, the solve ends and leaves x unchanged.
  std::function<void(std::size_t iterations, double relative_residual)> on_progress{};
  /// The solve has also converged once |b - A x| is below this. Finite and not negative.
  double absolute_tolerance = 0;
  /// Which residuals must meet `tolerance`.
  residual_norm norm = residual_norm::both;
  /// The restart length of GMRES, which stores one vector per iteration. By default it is 30, or
  /// more for a small system if GMRES was chosen automatically.
  std::optional<std::size_t> restart{};
  /// Selects flexible GMRES, whose preconditioner may differ from one call to the next. It stores
  /// twice as many vectors.
  bool flexible = false;
  /// The method of `solve` and `linear_solver`.
  solver_method method = solver_method::automatic;
  /// Options for the multigrid that the solver builds. Setting any of them makes `solve` prefer
  /// multigrid.
  amg_options<T> multigrid{};
  /// Called after every iteration, which makes the host wait for each. If it throws, the solve ends
  /// and leaves x unchanged.
  std::function<void(const iteration_report<T>&)> on_iteration{};
  /// Left preconditioning needs GMRES that is not flexible, `residual_norm::plain`, and a
  /// preconditioner that is neither Jacobi nor automatic.
  preconditioner_side side = preconditioner_side::right;
  /// If true, GMRES does not stop when it stagnates, and a solve that reaches the iteration limit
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
  max_iterations,  ///< The iteration limit was reached.
  /// The tolerance cannot be reached: because of rounding, because the matrix is singular and b is
  /// not in its range, or because the residual of a method other than CG has stopped falling.
  stagnation,
  /// Jacobi met a zero on the diagonal in an equation other than 0 = 0. For a method other than CG
  /// the whole row is zero, so there is no solution.
  zero_diagonal,
  indefinite,                 ///< The matrix is neither positive nor negative definite.
  indefinite_preconditioner,  ///< The preconditioner is not definite.
  non_finite,                 ///< An operand holds a NaN or an infinity, or a value overflowed.
  // The rest are BiCGSTAB's. It reports a breakdown once restarts have not helped.
  rho_breakdown,    ///< The residual is orthogonal to the shadow residual.
  alpha_breakdown,  ///< A times the search direction is orthogonal to the shadow residual.
  omega_breakdown,  ///< The stabilizing step is zero, as with a skew-symmetric matrix.
  divergence,       ///< The residual has grown by the reciprocal of epsilon.
};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(stop_reason reason) noexcept;

/// A method that `solve` tried and abandoned for another.
struct failed_attempt {
  solver_method method;
  stop_reason reason;
  std::size_t iterations;
  bool used_multigrid = false;

  friend bool operator==(const failed_attempt&, const failed_attempt&) = default;
};

/// How a solve ended. Check `converged()`: failing to converge does not throw.
struct solve_result {
  stop_reason reason = stop_reason::max_iterations;
  std::size_t iterations = 0;
  /// How often the method began again from x: after a cycle of GMRES, after a breakdown, or when
  /// the recurrence claimed a residual that x did not have.
  std::size_t restarts = 0;
  /// |b - A x| / |b| in the 2-norm, recomputed from the x that is returned. With b zero, |A x|.
  double relative_residual = 0;
  /// The method's own estimate of the relative residual, at the start and after each iteration.
  /// With `residual_norm::both`, GMRES gives a bound on the greater of the two.
  std::vector<double> history{};
  /// As `relative_residual`, with each equation divided by its diagonal entry.
  double scaled_residual = 0;
  /// The least tolerance that x meets.
  double attained_tolerance = 0;
  /// The iteration that gave x: the last, unless the solve failed and an earlier x was better.
  std::size_t returned_iteration = 0;
  solver_method method = solver_method::cg;  ///< The last method that ran.
  /// The methods that were tried before it. The other fields include their iterations.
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
