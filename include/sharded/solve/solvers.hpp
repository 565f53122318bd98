#pragma once

#include <sharded/solve/options.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

// Krylov solvers, as spec/solve.md and spec/krylov.md define them. All are precompiled. With the
// native engine, no split, backend or block length changes a bit.
namespace sharded {

namespace detail {

template <sparse_value T>
class krylov_solver;

/// A matrix or a `linear_operator`.
template <class System, class T>
concept system_of =
    std::derived_from<System, sharded_csr<T>> || std::derived_from<System, linear_operator<T>>;

template <class X, class T>
concept solution_of = writable_array<X> && std::same_as<element_t<X>, T>;

template <sparse_value T, system_of<T> System>
[[nodiscard]] linear_operator<T> as_operator(const System& A, sparse_engine engine) {
  if constexpr (std::derived_from<System, sharded_csr<T>>) {
    return {A, engine};
  } else {
    return static_cast<const linear_operator<T>&>(A);
  }
}

template <sparse_value T>
[[nodiscard]] solve_result solve_once(located<place_group> group, solver_method method,
                                      const linear_operator<T>& A, const sharded_array<T>& b,
                                      sharded_array<T>& x, const solve_options<T>& options);

}  // namespace detail

/// A reusable `solve`: it keeps its work vectors and graphs from one system to the next. It is
/// move-only, and one thread may use it at a time. A matrix given as its preconditioner must
/// outlive it.
template <sparse_value T>
class linear_solver {
 public:
  /// Throws if an option is out of range. Allocates nothing on a device.
  explicit linear_solver(solve_options<T> options = {})
      : linear_solver(solver_method::automatic, std::move(options)) {}

  linear_solver(linear_solver&& other) noexcept;
  linear_solver& operator=(linear_solver&& other) noexcept;
  ~linear_solver();

  /// Solves A x = b, with x as the initial guess. A is a `sharded_csr` or a `linear_operator`, and
  /// b and x may have any layouts. Blocks, so it cannot be captured. Failing to converge does not
  /// throw: the result names the cause.
  ///
  /// Set-up is repeated only for another method, or when A is not the matrix or the operator of the
  /// last solve, or its `revision()` has changed. The values of A may be edited between solves, and
  /// a multigrid that the solver built is then rebuilt. If it throws, the solver can be used again.
  /// If b is spread over processes, the call is collective.
  template <detail::system_of<T> System = linear_operator<T>, detail::solution_of<T> X>
  [[nodiscard]] solve_result solve(located<place_group> group, const System& A,
                                   const sharded_array<T>& b, X&& x) {
    return run(group, detail::as_operator<T>(A, engine()), b, x);
  }

  /// The wall-clock time that the last solve spent building multigrid.
  [[nodiscard]] double setup_seconds() const noexcept;

 protected:
  linear_solver(solver_method method, solve_options<T> options);

 private:
  [[nodiscard]] sparse_engine engine() const noexcept;
  [[nodiscard]] solve_result run(located<place_group> group, const linear_operator<T>& A,
                                 const sharded_array<T>& b, sharded_array<T>& x);

  std::unique_ptr<detail::krylov_solver<T>> solver_;
};

/// A `linear_solver` that always uses conjugate gradients.
template <sparse_value T>
class cg_solver : public linear_solver<T> {
 public:
  explicit cg_solver(cg_options<T> options = {})
      : linear_solver<T>(solver_method::cg, std::move(options)) {}
};

/// A `linear_solver` that always uses MINRES.
template <sparse_value T>
class minres_solver : public linear_solver<T> {
 public:
  explicit minres_solver(minres_options<T> options = {})
      : linear_solver<T>(solver_method::minres, std::move(options)) {}
};

/// A `linear_solver` that always uses restarted GMRES.
template <sparse_value T>
class gmres_solver : public linear_solver<T> {
 public:
  explicit gmres_solver(gmres_options<T> options = {})
      : linear_solver<T>(solver_method::gmres, std::move(options)) {}
};

/// A `linear_solver` that always uses BiCGSTAB.
template <sparse_value T>
class bicgstab_solver : public linear_solver<T> {
 public:
  explicit bicgstab_solver(bicgstab_options<T> options = {})
      : linear_solver<T>(solver_method::bicgstab, std::move(options)) {}
};

/// Solves A x = b, with x as the initial guess. A is a `sharded_csr` or a `linear_operator`.
/// Blocks. To solve many systems, keep a `linear_solver`.
///
/// It chooses CG, MINRES or BiCGSTAB from the symmetry and the diagonal of A, and tries another
/// method if that one fails. It builds multigrid where that should be faster. The result says what
/// ran and whether it converged. With the native engine, x is bitwise reproducible across splits
/// and backends.
template <sparse_value T, detail::system_of<T> System = linear_operator<T>,
          detail::solution_of<T> X>
[[nodiscard]] solve_result solve(located<place_group> group, const System& A,
                                 const sharded_array<T>& b, X&& x,
                                 const std::type_identity_t<solve_options<T>>& options = {}) {
  return detail::solve_once<T>(group, solver_method::automatic,
                               detail::as_operator<T>(A, options.engine), b, x, options);
}

/// Like `solve`, but by conjugate gradients, for a symmetric matrix that is positive or negative
/// definite. The default preconditioner is Jacobi.
template <sparse_value T, detail::system_of<T> System = linear_operator<T>,
          detail::solution_of<T> X>
[[nodiscard]] cg_result cg(located<place_group> group, const System& A, const sharded_array<T>& b,
                           X&& x, const std::type_identity_t<cg_options<T>>& options = {}) {
  return detail::solve_once<T>(group, solver_method::cg, detail::as_operator<T>(A, options.engine),
                               b, x, options);
}

/// Like `solve`, but by MINRES, for a symmetric matrix that may be indefinite. The default
/// preconditioner is Jacobi.
template <sparse_value T, detail::system_of<T> System = linear_operator<T>,
          detail::solution_of<T> X>
[[nodiscard]] minres_result minres(located<place_group> group, const System& A,
                                   const sharded_array<T>& b, X&& x,
                                   const std::type_identity_t<minres_options<T>>& options = {}) {
  return detail::solve_once<T>(group, solver_method::minres,
                               detail::as_operator<T>(A, options.engine), b, x, options);
}

/// Like `solve`, but by restarted GMRES, for any square matrix. The default preconditioner is
/// Jacobi, on the right.
template <sparse_value T, detail::system_of<T> System = linear_operator<T>,
          detail::solution_of<T> X>
[[nodiscard]] gmres_result gmres(located<place_group> group, const System& A,
                                 const sharded_array<T>& b, X&& x,
                                 const std::type_identity_t<gmres_options<T>>& options = {}) {
  return detail::solve_once<T>(group, solver_method::gmres,
                               detail::as_operator<T>(A, options.engine), b, x, options);
}

/// Like `solve`, but by BiCGSTAB, for any square matrix. The default preconditioner is Jacobi, on
/// the right. An iteration takes two products.
template <sparse_value T, detail::system_of<T> System = linear_operator<T>,
          detail::solution_of<T> X>
[[nodiscard]] bicgstab_result bicgstab(
    located<place_group> group, const System& A, const sharded_array<T>& b, X&& x,
    const std::type_identity_t<bicgstab_options<T>>& options = {}) {
  return detail::solve_once<T>(group, solver_method::bicgstab,
                               detail::as_operator<T>(A, options.engine), b, x, options);
}

}  // namespace sharded
