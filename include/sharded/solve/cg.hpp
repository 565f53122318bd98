#pragma once

#include <sharded/solve/options.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <concepts>
#include <memory>
#include <type_traits>

// Conjugate gradients for a symmetric definite matrix, as spec/solve.md defines them. All
// is precompiled. With the native engine, no split, backend or block length changes a bit.
namespace sharded {

namespace detail {
template <sparse_value T>
class krylov_solver;
}  // namespace detail

using cg_result = solve_result;

/// Solves one system after another, keeping its working vectors and its graph. It is move-only,
/// borrows only a matrix that is its preconditioner, and is used by one thread at a time.
template <sparse_value T>
class cg_solver {
 public:
  /// Refuses options that are out of range. Touches no group.
  explicit cg_solver(cg_options<T> options = {});

  cg_solver(cg_solver&& other) noexcept;
  cg_solver& operator=(cg_solver&& other) noexcept;
  ~cg_solver();

  /// Solves A x = b, starting from what x holds. b and x may have any layouts. Blocks, so it cannot
  /// be captured. A system that defeats the method is no error: the result names the cause.
  ///
  /// It allocates and captures only when A is not the matrix or the operator of the last solve, or
  /// has been split or planned anew. The values of A may be edited between solves. If it throws,
  /// the solver can be used again. If b is spread over processes, the call is collective.
  template <writable_array X>
    requires std::same_as<element_t<X>, T>
  [[nodiscard]] cg_result solve(located<place_group> group, const sharded_csr<T>& A,
                                const sharded_array<T>& b, X&& x) {  // NOLINT(*-std-forward)
    return run(group, {A, engine()}, b, x);
  }
  template <writable_array X>
    requires std::same_as<element_t<X>, T>
  [[nodiscard]] cg_result solve(located<place_group> group, const linear_operator<T>& A,
                                const sharded_array<T>& b, X&& x) {  // NOLINT(*-std-forward)
    return run(group, A, b, x);
  }

 private:
  [[nodiscard]] sparse_engine engine() const noexcept;
  [[nodiscard]] cg_result run(located<place_group> group, const linear_operator<T>& A,
                              const sharded_array<T>& b, sharded_array<T>& x);

  std::unique_ptr<detail::krylov_solver<T>> solver_;
};

namespace detail {

template <sparse_value T>
[[nodiscard]] cg_result cg_once(located<place_group> group, const linear_operator<T>& A,
                                const sharded_array<T>& b, sharded_array<T>& x,
                                const cg_options<T>& options);

}  // namespace detail

/// One solve, as by a new `cg_solver`.
template <sparse_value T, writable_array X>
  requires std::same_as<element_t<X>, T>
[[nodiscard]] cg_result cg(located<place_group> group, const sharded_csr<T>& A,
                           const sharded_array<T>& b, X&& x,  // NOLINT(*-std-forward)
                           const std::type_identity_t<cg_options<T>>& options = {}) {
  return detail::cg_once<T>(group, {A, options.engine}, b, x, options);
}

template <sparse_value T, writable_array X>
  requires std::same_as<element_t<X>, T>
[[nodiscard]] cg_result cg(located<place_group> group, const linear_operator<T>& A,
                           const sharded_array<T>& b, X&& x,  // NOLINT(*-std-forward)
                           const std::type_identity_t<cg_options<T>>& options = {}) {
  return detail::cg_once<T>(group, A, b, x, options);
}

}  // namespace sharded
