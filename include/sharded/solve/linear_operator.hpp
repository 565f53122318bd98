#pragma once

#include <sharded/sparse/operands.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <functional>
#include <memory>

namespace sharded {

/// A function that writes y = A x. Both arrays are contiguous, and are spread over processes if the
/// right-hand side of the solve is.
template <sparse_value T>
using operator_function =
    std::function<void(const place_group& group, const sharded_array<T>& x, sharded_array<T>& y)>;

/// Describes a `linear_operator` that is given as a function.
template <sparse_value T>
struct operator_options {
  /// Writes the diagonal of A. Without it, Jacobi does nothing, and a solver estimates the size of
  /// each row from a few products in order to judge the residual.
  std::function<void(const place_group& group, sharded_array<T>& out)> diagonal{};
  /// Whether a solver may capture the function in a graph and replay that. A function that blocks
  /// is detected, and is called every time. Set this to false if it must run every time for another
  /// reason, such as a counter on the host.
  bool may_capture = true;
  /// Whether the function is linear only up to single-precision rounding. Such a preconditioner
  /// need only be symmetric to that precision, and makes GMRES flexible.
  bool is_inexact = false;
};

/// A square matrix as a solver sees it: something that can be applied to a vector. It serves as the
/// system or as the preconditioner. Copies are cheap, and are the same operator.
template <sparse_value T>
class linear_operator {
 public:
  /// Wraps a matrix, which must outlive the operator. `engine` runs its products.
  linear_operator(const sharded_csr<T>& matrix,  // NOLINT(*-explicit-*)
                  sparse_engine engine = native_engine()) noexcept
      : matrix_(&matrix), engine_(engine) {}
  linear_operator(const sharded_csr<T>&& matrix, sparse_engine engine = native_engine()) = delete;

  /// Makes a matrix-free operator. The first call of `apply` is outside any graph capture, so it
  /// may allocate and plan.
  explicit linear_operator(operator_function<T> apply, operator_options<T> options = {});

  /// Computes y = A x.
  void apply(located<place_group> group, const sharded_array<T>& x, sharded_array<T>& y) const;

  /// Whether `diagonal` can be called.
  [[nodiscard]] bool has_diagonal() const noexcept;
  /// Writes the diagonal to `out`. Throws unless `has_diagonal()`.
  void diagonal(located<place_group> group, sharded_array<T>& out) const;

  /// See `operator_options::may_capture`.
  [[nodiscard]] bool may_capture() const noexcept;
  /// See `operator_options::is_inexact`.
  [[nodiscard]] bool is_inexact() const noexcept;
  /// The wrapped matrix, or null for a matrix-free operator.
  [[nodiscard]] const sharded_csr<T>* matrix() const noexcept { return matrix_; }

  friend bool operator==(const linear_operator&, const linear_operator&) = default;

 private:
  struct functions;

  const sharded_csr<T>* matrix_ = nullptr;
  sparse_engine engine_ = native_engine();
  std::shared_ptr<const functions> functions_;
};

}  // namespace sharded
